"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nightfill.errors import NightfillError
from nightfill.layouts import columns
from nightfill.layouts.blocks import MAX_RECORD, SEEMS_CUT_OFF, Block, chunks, lines, open_text
from nightfill.layouts.layout import Layout

HEADER_WITHIN = 100  # lines


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int


def read_delimited(path: Path, layout: Layout) -> Iterator[Block]:
    csv.field_size_limit(max(MAX_RECORD, csv.field_size_limit()))
    with open_text(path, layout.encoding) as text:
        header = _find_header(text, layout)
        wanted = columns.needed(layout, header.names)
        lines_read = header.line
        for chunk in chunks(text):
            if (table := _parse_regular(chunk, header, wanted)) is not None:
                block, count = Block(table, header.names), chunk.count("\n")
            else:
                block, count = _parse_by_row(chunk, text, header, wanted, lines_read)
            lines_read += count
            block.open_ended = not chunk.endswith("\n")
            yield block


def _find_header(text: IO[str], layout: Layout) -> Header:
    """The first row that has the required names; failing that, the one that comes closest."""
    if layout.columns:
        return Header(list(layout.columns), layout.separator or ",", 0)
    candidates, number = [], 0
    for line in islice(lines(text), HEADER_WITHIN):
        separator = layout.separator or max(",;\t|", key=line.count)
        reader = csv.reader(chain([line], lines(text)), delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader)]
        number += reader.line_num  # a quoted name can span lines
        while cells and not cells[-1]:
            cells.pop()
        candidates.append(Header(cells, separator, number))
        if not columns.missing(layout, cells):
            return candidates[-1]
    if any("\0" in name for header in candidates for name in header.names):
        raise UnicodeError  # UTF-16 with no byte-order mark passes for UTF-8
    if not any(header.names for header in candidates):
        raise NightfillError("It is empty. Export it again, or remove it.")
    return min(candidates, key=lambda header: len(columns.missing(layout, header.names)))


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
            broken[len(rows)], row = "stray quote", [""] * width
        else:
            if not "".join(row).strip():
                continue
            if len(row) < width or "".join(row[width:]).strip():
                broken[len(rows)], row = "wrong number of fields", [""] * width
        rows.append(row)
    if len(rows) - 1 in broken and not chunk.endswith("\n"):
        raise NightfillError(SEEMS_CUT_OFF)
    places = {name: header.names.index(name) for name in wanted}
    table = pa.table({name: pa.array([row[at] for row in rows], pa.string()) for name, at in places.items()})
    return Block(table, header.names, broken), reader.line_num
