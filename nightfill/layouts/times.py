"""From text to instants. Nothing here depends on the host's time zone."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from nightfill.layouts.extract import map_distinct
from nightfill.layouts.layout import DateOrder
from nightfill.storage.schemas import INSTANT

WALL_CLOCK = pa.timestamp("us")
# Day and month in either order, then the year.
NUMERIC_DATE = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d/.-])", re.ASCII)
SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)

_EPOCH = re.compile(r"([1-9]\d{8,18})(?:\.(\d*))?", re.ASCII)
_EXACT_EXPONENT = re.compile(r"\d\.\d{1,18}E\d\d?", re.ASCII)  # a spreadsheet's rounded 1.7E+09 has a sign
_DAY_NUMBER = re.compile(r"[3-6]\d{4}([.,]\d+)?", re.ASCII)
_COMPACT = re.compile(r"(199\d|20\d\d)\d{4}([T ]?\d{4}(\d\d)?Z?)?", re.ASCII)
_ISO = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)"
    r"(?:[T ]\s*(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
# Dates that have one reading: the year comes first, or the month has a name.
_ONE_READING = re.compile(
    r"^\d{4}[-/.]\d\d?[-/.]\d\d?($|[ ,T])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE
)
_CLOCK = re.compile(r"\d\d?(:\d\d){1,2}(\.\d+)? ?([ap]m)?|\d\d? ?[ap]m", re.ASCII | re.IGNORECASE)
# Forms that Arrow reads as `_read_one` does.
_PLAIN = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_ALL_ZONED, _ALL_LOCAL = rf"^{_PLAIN}(Z| UTC|[+-]\d\d:?\d\d)$", rf"^({_PLAIN}|\d{{4}}-\d\d-\d\d)$"
_ALL_EPOCH = r"^[1-9]\d{8,18}$"


def parse_times(
    text: pa.Array, zone: str, patterns: tuple[str, ...] = (), orders: Mapping[str, DateOrder] | None = None
) -> pa.Array:
    """The instants, null where the text is no time. Times that carry no zone are read in `zone`.

    `orders` gives the order of dates such as 01/02/2025, by their separator. Given `patterns`, only ISO
    times are read beside them.
    """
    if not patterns:
        with suppress(pa.ArrowInvalid):  # one impossible date sends the block the slow way
            if _all_match(text, _ALL_LOCAL):
                return _from_wall_clock(text.cast(WALL_CLOCK), zone)
            if _all_match(text, _ALL_ZONED):
                return pc.replace_substring(text, " UTC", "Z").cast(INSTANT)
            if _all_match(text, _ALL_EPOCH) and not _COMPACT.fullmatch(text[0].as_py()):
                return _from_epoch(text)
    encoded = pc.dictionary_encode(text)
    times = [_read_one(value, patterns, orders or {}) for value in encoded.dictionary.to_pylist()]
    zoned = pa.array([time if time and time.tzinfo else None for time in times], INSTANT)
    local = pa.array([time if time and not time.tzinfo else None for time in times], WALL_CLOCK)
    return pc.coalesce(zoned, _from_wall_clock(local, zone)).take(encoded.indices)


def at_time_of_day(instants: pa.Array, clock: pa.Array, zone: str, strict: bool) -> pa.Array:
    """Move bare dates to the times in `clock`. Text that is no time of day makes a null only if `strict`."""
    local = pc.local_timestamp(instants.cast(pa.timestamp("us", zone)))
    since_midnight = map_distinct(clock, _time_of_day, pa.duration("us"))
    is_date = pc.equal(local, pc.floor_temporal(local, unit="day"))
    moved = pc.and_(is_date, (clock if strict else since_midnight).is_valid())
    return pc.if_else(moved, _from_wall_clock(pc.add(local, since_midnight), zone), instants)


def looks_like_time(text: str) -> bool:
    """Numbers count only as epoch times: most others are ids."""
    if NUMERIC_DATE.match(text):
        return True
    time = None if _DAY_NUMBER.fullmatch(text) else _read_one(text, (), {})
    return time is not None and 1990 <= time.year < 2040


def days_of(instants: pa.Array, zone: str) -> pa.Array:
    return pc.local_timestamp(instants.cast(pa.timestamp("us", zone))).cast(pa.date32())


def _all_match(text: pa.Array, form: str) -> bool:
    """The first value settles most cases, without Arrow compiling the pattern."""
    first = text[0].as_py() if len(text) else None
    return bool(re.match(form, first or "")) and not pc.match_substring_regex(text, form).false_count


def _from_wall_clock(times: pa.Array, zone: str) -> pa.Array:
    """A time that the clocks skipped or repeated takes the offset from before the change."""
    before = pc.assume_timezone(times, zone, ambiguous="earliest", nonexistent="earliest")
    return pc.add(before, pc.subtract(times, pc.local_timestamp(before))).cast(INSTANT)


def _from_epoch(text: pa.Array) -> pa.Array:
    """From 1990 to far in the future, each unit has its own numbers of digits: seconds have 9 to 11."""
    unit = pc.binary_length(text).fill_null(9).to_numpy() // 3 - 3
    numbers = text.cast(pa.int64())
    scaled = pc.multiply(numbers, np.array([10**6, 10**3, 1, 1])[unit])
    return pc.divide(scaled, np.array([1, 1, 1, 10**3])[unit]).cast(INSTANT)


def _read_one(text: str, patterns: tuple[str, ...], orders: Mapping[str, DateOrder]) -> datetime | None:
    for pattern in patterns:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
    with suppress(ValueError, OverflowError):
        if not patterns:
            text = _year_first(text, orders)
        if iso := _ISO.fullmatch(text):
            year, month, day, hour, rest, zone = iso.groups("")
            zone = "Z" if zone.isalpha() else zone
            return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{zone}")
        if not patterns and len(text) < 100:
            is_date = _ONE_READING.search(text) or _COMPACT.fullmatch(text)
            return _read_date(text) if is_date else _read_number(text)
    return None


def _year_first(text: str, orders: Mapping[str, DateOrder]) -> str:
    """A numeric date as ISO writes it, if its order is known or makes no difference."""
    if not (date := NUMERIC_DATE.match(text)):
        return text
    month, separator, day, year = date.groups()
    if separator not in orders and int(month) != int(day):
        return text
    if orders.get(separator) == "day-first":
        month, day = day, month
    century = "" if len(year) == 4 else "19" if year >= "69" else "20"
    return f"{century}{year}-{month}-{day}{text[date.end() :]}"


def _read_date(text: str) -> datetime | None:
    def offset_of(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError  # CST and its like name several zones
        return offset

    if (iso := re.match(r"\d{4}[-/.](\d+)", text)) and int(
        iso[1]
    ) > 12:  # the parser would swap it for the day
        return None
    text = re.sub(r"(GMT|UTC)(?=[+-])| \(.*\)$", "", text)  # the parser takes GMT+1 for an hour behind
    # What the text leaves out comes from the default, and then the two differ.
    one, other = (parser.parse(text, default=datetime(n, n, n), tzinfos=offset_of) for n in (1, 3))
    return one if one == other else None


def _read_number(text: str) -> datetime | None:
    if _DAY_NUMBER.fullmatch(text):
        return SPREADSHEET_DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if epoch := _EPOCH.fullmatch(f"{Decimal(text):f}" if _EXACT_EXPONENT.fullmatch(text) else text):
        whole, fraction = epoch.groups("")
        microseconds = int(f"{whole}{fraction}000000"[: 15 + len(whole) % 3])
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
    return None


def _time_of_day(text: str) -> timedelta | None:
    with suppress(ValueError):
        if _CLOCK.fullmatch(text):
            time: datetime = parser.parse(text, default=datetime.min)
            return time - datetime.min
    return None
