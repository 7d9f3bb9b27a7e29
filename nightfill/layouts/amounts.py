"""From text to prices, quantities and currencies."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.extract import map_distinct
from nightfill.layouts.layout import DecimalMark

LARGEST = 1e12  # beyond it, a cell holds a barcode or an id
SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₺": "TRY", "ZŁ": "PLN", "R$": "BRL", "US$": "USD"}

_UNIT = r"[A-Z]{0,3}[$¢£¥₠-₿円元]|[^\W\d_]{2,4}\.?|R"
_AMOUNT = re.compile(
    rf"(?P<minus>[-\u2212(])?\s*(?P<before>{_UNIT})?\s*(?P<sign>[-\u2212+])?"
    rf"(?P<digits>[.,]?\d(?:[\d.,'\u2019\s]*\d)?)\s*(?P<after>{_UNIT})?(?:(?P<trailing>-)|\))?"
)
_NUMBER = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{other}'\u2019\s]\d{{2,3}})*[{other}'\u2019\s]\d{{3}})([{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = r"^-?\d+(\.\d+)?([eE][+-]?\d{1,2})?$"


def parse_amounts(text: pa.Array, mark: DecimalMark | None) -> pa.Array:
    """Null where the text is no number. `mark` decides only what has two readings, such as 1,234."""
    if mark != "," and not pc.match_substring_regex(text, _PLAIN).false_count:
        numbers = text.cast(pa.float64())
    else:
        numbers = map_distinct(text, lambda cell: _amount(cell, mark), pa.float64())
    return pc.if_else(pc.less(pc.abs(numbers), LARGEST), numbers, None)


def decimal_mark(text: pa.ChunkedArray) -> DecimalMark | None:
    """The one that the amounts with a single reading agree on."""
    cells = pc.unique(text.filter(pc.match_substring_regex(text, "[.,]")))[:1000].to_pylist()
    found = (_readings(amount["digits"]) for cell in cells if (amount := _match(cell)))
    marks = {mark for readings in found if len(readings) == 1 for mark in readings}
    return marks.pop() if len(marks) == 1 else None


def currencies(named: pa.Array, prices: pa.Array) -> pa.Array:
    """From their own column, else from the prices. A sign that several share, such as $, gives none."""

    def code(text: str) -> str | None:
        text = SIGNS.get(text.upper(), text.upper())
        return text if re.fullmatch("[A-Z]{3}", text) else None

    def in_price(text: str) -> str | None:
        unit = (amount["before"] or amount["after"] or "") if (amount := _match(text)) else ""
        return code(unit) if unit.isupper() or unit.upper() in SIGNS else None  # not a word such as "net"

    found = map_distinct(named, code, pa.string())
    if pc.match_substring_regex(prices, _PLAIN).false_count:
        return pc.coalesce(found, map_distinct(prices, in_price, pa.string()))
    return found


def _match(text: str) -> re.Match[str] | None:
    return (
        _AMOUNT.fullmatch(unicodedata.normalize("NFKC", text).removeprefix("'")) if len(text) < 50 else None
    )


def _amount(text: str, mark: DecimalMark | None) -> float | None:
    if not (amount := _match(text)):
        return float(text) if re.fullmatch(_PLAIN, text) else None
    readings = _readings(amount["digits"])
    if len(set(readings.values())) > 1:
        # With nothing to go by, 1.234 is what a program would have meant, and 1,234 is not guessed.
        chosen = mark or ("." if "." in text else None)
        readings = {chosen: readings[chosen]} if chosen else {}
    sign = -1 if amount["minus"] or amount["trailing"] or amount["sign"] not in (None, "+") else 1
    return next((sign * number for number in readings.values()), None)


def _readings(digits: str) -> dict[DecimalMark, float]:
    marks: tuple[DecimalMark, ...] = (".", ",")
    return {
        mark: float(re.sub(rf"[^\d{mark}]", "", digits).replace(mark, "."))
        for mark in marks
        if _NUMBER[mark].fullmatch(digits)
    }
