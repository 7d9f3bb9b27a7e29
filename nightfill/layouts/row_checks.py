"""The checks that logs and catalogs share, by which each row is kept, filtered or rejected."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.amounts import parse_amounts
from nightfill.layouts.blocks import MAX_ID, MAX_TEXT
from nightfill.layouts.extract import DESCRIPTIONS, NO_TEXT, NOT_A_VALUE, map_distinct, with_column, without
from nightfill.layouts.facts import SourceFacts
from nightfill.layouts.layout import WHOLE_NUMBER, DecimalMark, Layout
from nightfill.storage.emails import HIDDEN, holds_email, redact, redact_column
from nightfill.storage.erasures import Erased, Login

NO_ITEM, NO_SHOPPER = "no item", "no shopper"
SHOPPER_IDS = ("user_id", "anonymous_id")


@dataclass(frozen=True)
class ReadOptions:
    """What reading a file needs to know of the home."""

    timezone: str
    today: date
    key: bytes | None = field(repr=False)  # None: emails stay readable
    erased: Erased = field(default_factory=Erased)
    facts: Mapping[str, SourceFacts] = field(default_factory=dict)  # by `facts_key`


class CheckedRows:
    """A block's rows, less those that checks have filtered or rejected. The first failure is the reason."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows
        self.filtered: Counter[str] = Counter()
        self.unknown_events: Counter[str] = Counter()
        self.known_events = 0
        self.need_ids = 0  # the views, carts and purchases that no filter leaves out, or a catalog's rows
        self.lacking: Counter[str] = Counter()  # how many of those have no shopper, or else no item
        self.unreadable: Counter[str] = Counter()  # amounts, by role
        self.has_emails = False
        self.erased: list[pa.Table] = []  # erased shoppers' rows, which may name a device
        self.erased_logins: set[Login] = set()
        self._rejected: list[pa.Table] = []

    def __getitem__(self, name: str) -> pa.Array:
        column = self.rows[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def __setitem__(self, name: str, values: pa.Array) -> None:
        self.rows = with_column(self.rows, name, values)

    def filled(self, *names: str) -> list[str]:
        """The columns that hold any value. Passing over the others is much of a small file's time."""
        return [name for name in names if self.rows[name].null_count < len(self.rows)]

    def filter(self, where: pa.Array, reason: str) -> None:
        self.filtered += Counter({reason: len(self.remove(where))})

    def reject(self, where: pa.Array, reason: str) -> None:
        if rows := self.remove(where):
            time = pc.if_else(pc.match_substring(rows["timestamp"], "@"), HIDDEN, rows["timestamp"])
            cells = {"user_id": rows["user_id"], "item_id": redact_column(rows["item_id"]), "timestamp": time}
            shown = {name: _printable(text) for name, text in cells.items()}
            self._rejected.append(
                pa.table({"record": rows["record"], "reason": [reason] * len(rows), **shown})
            )

    def rejected(self) -> pa.Table | None:
        return pa.concat_tables(self._rejected).sort_by("record") if self._rejected else None

    def remove(self, where: pa.Array) -> pa.Table:
        if not where.true_count:
            return self.rows[:0]
        where = where.fill_null(False)
        removed, self.rows = self.rows.filter(where), self.rows.filter(pc.invert(where))
        return removed


def reject_broken(checked: CheckedRows) -> None:
    for reason in pc.unique(checked["broken"].drop_null()).to_pylist():
        checked.reject(pc.equal(checked["broken"], reason), reason)


def reject_nested(checked: CheckedRows, role: str) -> None:
    reason = f"{role} is a list, an object or broken JSON (give a path into it, or set `expand`)"
    checked.reject(pc.equal(checked[role], NOT_A_VALUE), reason)


def read_ids(text: pa.Array, layout: Layout, guests: Collection[str] = ()) -> pa.Array:
    if layout.whole_number_ids and (
        pc.match_substring(text, ".0").true_count or pc.starts_with(text, "'").true_count
    ):
        text = pc.replace_substring_regex(text, WHOLE_NUMBER, r"\1")
    return without(text, [*layout.placeholders, *guests])


def require_item(checked: CheckedRows, lacking: pa.Array, layout: Layout) -> None:
    (checked.filter if layout.lines_without_item == "filter" else checked.reject)(lacking, NO_ITEM)


def check_ids(checked: CheckedRows, role: str) -> None:
    checked.reject(
        pc.greater(pc.utf8_length(checked[role]), MAX_ID), f"{role} is longer than {MAX_ID} characters"
    )
    if pc.match_substring(checked[role], "\0").true_count:
        reject_nested(checked, role)
        checked.reject(pc.match_substring(checked[role], "\0"), f"NUL in {role}")
    if role not in SHOPPER_IDS:
        checked.reject(holds_email(checked[role]), f"{role} holds an email address")
    if pc.match_substring(checked[role], "+").true_count:
        rounded = pc.match_substring_regex(checked[role], r"^\d(\.\d+)?[eE]\+\d+$")
        checked.reject(rounded, f"{role} was rounded to a number such as 1.2E+15 (export it as text)")


def read_amounts(checked: CheckedRows, role: str, layout: Layout, mark: DecimalMark | None) -> pa.Array:
    """The numbers. The role's own column is left as text, and null where it stands for a blank."""
    if not checked.filled(role):
        return pa.nulls(len(checked.rows), pa.float64())
    numbers = parse_amounts(checked[role], mark)
    if numbers.null_count > checked[role].null_count:
        checked[role] = without(checked[role], [*layout.placeholders, "nan", "none", "na", "n/a"])
        checked.unreadable[role] += numbers.null_count - checked[role].null_count
    return numbers


def read_product_ids(checked: CheckedRows, layout: Layout) -> None:
    """One that could not be an id is left out, and its row stays."""

    def usable(text: str) -> str | None:
        return text if len(text) <= MAX_ID and "\0" not in text and redact(text) == text else None

    if checked.filled("product_id"):
        checked["product_id"] = map_distinct(read_ids(checked["product_id"], layout), usable, pa.string())


def tidy_descriptions(checked: CheckedRows, layout: Layout) -> None:
    def tidy(text: str) -> str | None:
        text = " ".join(redact(text.replace("\0", ""))[:MAX_TEXT].split())
        return None if text in ("", HIDDEN) else unicodedata.normalize("NFC", text)

    for role in checked.filled(*(role for role in DESCRIPTIONS if role in checked.rows.column_names)):
        checked[role] = without(map_distinct(checked[role], tidy, pa.string()), layout.placeholders)


def _printable(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that Postgres can hold."""
    shown = pc.if_else(pc.equal(text, NOT_A_VALUE), NO_TEXT, pc.utf8_slice_codeunits(text, 0, MAX_ID))
    return pc.replace_substring(shown, "\0", "\\0")
