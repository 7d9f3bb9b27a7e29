"""From text to instants. Nothing here depends on the host's time zone."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.storage.schemas import INSTANT

DAY_OR_MONTH_FIRST = r"^\d{1,2}[/.-]\d{1,2}[/.-]\d{2}"
WALL_CLOCK = pa.timestamp("us")

_EPOCH = re.compile(r"([1-9]\d{8,18})(?:\.(\d*))?", re.ASCII)
_ISO = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)"
    r"(?:[T ]\s*(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
# Forms that Arrow reads as `_read_one` does.
_PLAIN = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_ALL_ZONED, _ALL_LOCAL = rf"^{_PLAIN}(Z| UTC|[+-]\d\d:?\d\d)$", rf"^({_PLAIN}|\d{{4}}-\d\d-\d\d)$"
_ALL_EPOCH = r"^[1-9]\d{8,18}$"


def parse_times(text: pa.Array, zone: str, pattern: str | None = None) -> pa.Array:
    """The instants, null where the text is no time. Times that carry no zone are read in `zone`."""
    if pattern is None:
        with suppress(pa.ArrowInvalid):  # one impossible date sends the block the slow way
            if _all_match(text, _ALL_LOCAL):
                return _from_wall_clock(text.cast(WALL_CLOCK), zone)
            if _all_match(text, _ALL_ZONED):
                return pc.replace_substring(text, " UTC", "Z").cast(INSTANT)
            if _all_match(text, _ALL_EPOCH):
                return _from_epoch(text)
    encoded = pc.dictionary_encode(text)
    times = [_read_one(value, pattern) for value in encoded.dictionary.to_pylist()]
    zoned = pa.array([time if time and time.tzinfo else None for time in times], INSTANT)
    local = pa.array([time if time and not time.tzinfo else None for time in times], WALL_CLOCK)
    return pc.coalesce(zoned, _from_wall_clock(local, zone)).take(encoded.indices)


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


def _read_one(text: str, pattern: str | None) -> datetime | None:
    if pattern:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
    with suppress(ValueError):
        if iso := _ISO.fullmatch(text):
            year, month, day, hour, rest, zone = iso.groups("")
            zone = "Z" if zone.isalpha() else zone
            return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{zone}")
    if not pattern and (epoch := _EPOCH.fullmatch(text)):
        whole, fraction = epoch.groups("")
        microseconds = int(f"{whole}{fraction}000000"[: 15 + len(whole) % 3])
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
    return None
