"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nightfill.errors import NightfillError
from nightfill.layouts import columns
from nightfill.layouts.blocks import MAX_RECORD, SEEMS_CUT_OFF, Block, DataFile, chunks, lines
from nightfill.layouts.layout import Layout

SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int


def read_delimited(file: DataFile, layout: Layout) -> Iterator[Block]:
    csv.field_size_limit(max(MAX_RECORD, csv.field_size_limit()))
    with file.text(layout.encoding) as text:
        header = _find_header(text, layout)
    wanted = columns.needed(layout, header.names)
    with file.text(layout.encoding) as text:
        lines_read = len(list(islice(lines(text), header.line)))
        for chunk in chunks(text):
            if (table := _parse_regular(chunk, header, wanted)) is not None:
                block, count = Block(table, header.names), chunk.count("\n")
            else:
                block, count = _parse_by_row(chunk, text, header, wanted, lines_read)
            lines_read += count
            block.open_ended = not chunk.endswith("\n")
            yield block
        if lines_read == header.line:
            yield Block(text_table([], header.names, wanted), header.names)


def text_table(rows: list[list[str]], header: list[str], wanted: list[str]) -> pa.Table:
    places = {name: header.index(name) for name in wanted}
    return pa.table({name: pa.array([row[at] for row in rows], pa.string()) for name, at in places.items()})


def _find_header(text: IO[str], layout: Layout) -> Header:
    if layout.columns:
        return Header(list(layout.columns), _separator(text.readline(MAX_RECORD), layout), 0)
    header = columns.best_header(layout, _rows(text, layout), lambda row: row.names)
    if header is None:
        raise NightfillError("It is empty. Export it again, or remove it.")
    if any("\0" in name for name in header.names):
        raise UnicodeError  # UTF-16 passes for other encodings
    return header


def _rows(text: IO[str], layout: Layout) -> Iterator[Header]:
    number = 0
    for line in lines(text):
        separator = _separator(line, layout)
        reader = csv.reader(chain([line], lines(text)), delimiter=separator, skipinitialspace=True)
        names = columns.header_names(next(reader))
        number += reader.line_num  # a quoted name can span lines
        yield Header(names, separator, number)


def _separator(line: str, layout: Layout) -> str:
    return layout.separator or max(SEPARATORS, key=line.count)


def _parse_regular(chunk: str, header: Header, wanted: list[str]) -> pa.Table | None:
    """Arrow's parser is ten times quicker, but lets a stray quote swallow rows: it gets flawless CSV only."""
    mark = re.escape(header.separator)
    cell = f'(?:"(?:[^"]|"")*"|[^"\n{mark}]*)'
    data = pa.scalar(chunk.encode())
    well_quoted = '"' not in chunk or pc.match_substring_regex(data, f"^{cell}(?:[\n{mark}]{cell})*$").as_py()
    if not well_quoted or pc.match_substring_regex(data, f'(?m)^[ \t"{mark}]+$').as_py():
        return None
    with suppress(pa.ArrowInvalid):  # rows of another length
        return pyarrow.csv.read_csv(
            data.as_buffer(),
            pyarrow.csv.ReadOptions(column_names=header.names, use_threads=False, block_size=8 * MAX_RECORD),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
    return None


def _parse_by_row(
    chunk: str, rest: IO[str], header: Header, wanted: list[str], lines_before: int
) -> tuple[Block, int]:
    """The chunk's records and how many lines they took. The last may run on into the rest of the file."""
    own = io.StringIO(chunk).readlines()
    reader = csv.reader(
        chain(own, lines(rest)), delimiter=header.separator, skipinitialspace=True, strict=True
    )
    width = len(header.names)
    rows: list[list[str]] = []
    broken = {}
    while (start := reader.line_num) < len(own):
        try:
            row = next(reader)
        except csv.Error:
            if reader.line_num > start + 1:
                raise NightfillError(
                    f"The quote that opens on line {lines_before + start + 1} is not closed properly. "
                    "Close it and double the quotes inside it, or deliver the whole file if it was cut off."
                ) from None
            row = _with_escaped_quotes(own[start], header) or []
            if not row:
                broken[len(rows)], row = "stray quote", [""] * width
        else:
            if not "".join(row).strip():
                continue
            if len(row) < width or "".join(row[width:]).strip():
                broken[len(rows)], row = "wrong number of fields", [""] * width
        rows.append(row)
    if len(rows) - 1 in broken and not chunk.endswith("\n"):
        raise NightfillError(SEEMS_CUT_OFF)
    return Block(text_table(rows, header.names, wanted), header.names, broken), reader.line_num


def _with_escaped_quotes(line: str, header: Header) -> list[str] | None:
    """PHP and MySQL put a backslash before a quote inside a cell."""
    with suppress(csv.Error):
        row = next(csv.reader([line], delimiter=header.separator, escapechar="\\", strict=True))
        return row if len(row) == len(header.names) else None
    return None
