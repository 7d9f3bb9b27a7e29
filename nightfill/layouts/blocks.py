"""What the readers of all formats share: the blocks that they yield, and the limits on input."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import IO, Any

import pyarrow as pa

from nightfill.errors import NightfillError

MAX_RECORD = 4_000_000  # characters
BLOCK_RECORDS = 65_536  # in a block of a format that is not read by lines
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
_NOT_SPACE = re.compile(r"\S")


@dataclass
class Block:
    """Some consecutive records of a file."""

    records: pa.Table | list[Any]
    names: list[str]  # the file's columns, or the keys that these records have
    broken: dict[int, str] = field(default_factory=dict)  # why the record at an index is unreadable
    open_ended: bool = False  # the file stops in the last record's last column, with no line end
    left_out: list[str] = field(default_factory=list)  # the sheets or archive members that are not read


@dataclass(frozen=True)
class DataFile:
    """A file on disk or in an archive. It can be opened more than once, and gives unpacked bytes."""

    name: str
    open: Callable[[], IO[bytes]]

    def text(self, encoding: str) -> IO[str]:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        return io.TextIOWrapper(self.open(), encoding)

    def start(self) -> bytes:
        with self.open() as content:
            return content.read(1024)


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
    _check_nesting(text)
    return _DECODER.decode(text)


def parse_json_values(text: str) -> Iterator[Any]:
    """Values that follow one another, however they are laid out in lines."""
    _check_nesting(text)
    end = 0
    while start := _NOT_SPACE.search(text, end):
        value, end = _DECODER.raw_decode(text, start.start())
        yield value


def _check_nesting(text: str) -> None:
    if text.count("{") + text.count("[") > MAX_NESTING:
        depths = accumulate(1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
        if max(depths, default=0) > MAX_NESTING:
            raise NightfillError(f"A record nests deeper than the limit of {MAX_NESTING} levels. Remove it.")


def _check_length(length: int) -> None:
    if length > MAX_RECORD:
        raise NightfillError(
            f"A line is longer than the limit of {MAX_RECORD:,} characters. Write one record a line."
        )
