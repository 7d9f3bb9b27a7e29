"""What the readers of all formats share: the blocks that they yield, and the limits on input."""

import codecs
import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from nightfill.errors import NightfillError

MAX_RECORD = 4_000_000  # characters
MAX_NESTING = 100
MAX_ID = 256
MAX_TEXT = 1000  # a longer title or category is cut

CUT_OFF = "It ends in the middle of a record, so it was cut off. Deliver the whole file again."
SEEMS_CUT_OFF = (
    "Its last row is incomplete and has no line end, so it seems cut off. "
    "Deliver the whole file or, if it is whole, end it with a line break."
)

# Numbers stay as they were written, since ids are text.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++')


@dataclass
class Block:
    """Some consecutive records of a file."""

    records: pa.Table | list[Any]
    names: list[str]  # the file's columns, or the keys that these records have
    broken: dict[int, str] = field(default_factory=dict)  # why the record at an index is unreadable
    open_ended: bool = False  # the file stops in the last record's last column, with no line end


def open_text(path: Path, encoding: str) -> IO[str]:
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return gzip.open(path, "rt", encoding=encoding) if is_gzip(path) else path.open(encoding=encoding)


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_RECORD + 1):
        _check_length(len(line))
        yield line


def chunks(text: IO[str]) -> Iterator[str]:
    """Whole lines, a few megabytes at a time. Only the last line of a chunk can be over the limit."""
    while chunk := text.read(MAX_RECORD):
        chunk += text.readline(MAX_RECORD + 1)
        _check_length(len(chunk) - chunk.rfind("\n", 0, -1) - 1)
        yield chunk


def parse_json(text: str) -> Any:
    if text.count("{") + text.count("[") > MAX_NESTING:
        depths = accumulate(1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
        if max(depths, default=0) > MAX_NESTING:
            raise NightfillError(f"A record nests deeper than the limit of {MAX_NESTING} levels. Remove it.")
    return _DECODER.decode(text)


def _check_length(length: int) -> None:
    if length > MAX_RECORD:
        raise NightfillError(
            f"A line is longer than the limit of {MAX_RECORD:,} characters. Write one record a line."
        )
