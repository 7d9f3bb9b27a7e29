"""Excel workbooks."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nightfill.errors import NightfillError
from nightfill.layouts import columns
from nightfill.layouts.blocks import BLOCK_RECORDS, Block, DataFile
from nightfill.layouts.delimited import text_table
from nightfill.layouts.extract import float_text
from nightfill.layouts.layout import Layout

MAX_WORKBOOK_BYTES = 500 * 10**6  # unpacked
MAX_CELLS = 30_000_000  # a sheet is held in memory as one rectangle, with its blank cells
EXACT_UP_TO = 1e15  # Excel keeps 15 digits

_COLUMN, _ROW = re.compile(rb'c r="([A-Z]{1,3})\d'), re.compile(rb'row r="(\d{1,9})"')


def read_workbook(file: DataFile, layout: Layout) -> Iterator[Block]:
    """Every visible sheet that has the required columns; failing that, the one that comes closest."""
    with file.open() as content:
        _check_size(content)
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
    unfit: dict[str, Block] = {}
    last = None
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            for block in _read_sheet(workbook.get_sheet_by_name(sheet.name, load_merged_cells=True), layout):
                if columns.missing(layout, block.names):
                    unfit[sheet.name] = block
                    break
                yield (last := block)
    if last:
        yield Block(last.records[:0], last.names, left_out=list(unfit))
    elif unfit:
        yield min(unfit.values(), key=lambda b: (len(columns.missing(layout, b.names)), -len(b.records)))
    else:
        raise NightfillError("It is empty. Export it again, or remove it.")


def _check_size(content: IO[bytes]) -> None:
    with zipfile.ZipFile(content) as parts:
        sheets = (name for name in parts.namelist() if "worksheets/" in name)
        if sum(part.file_size for part in parts.infolist()) > MAX_WORKBOOK_BYTES or any(
            _cells(parts.read(name)) > MAX_CELLS for name in sheets
        ):
            raise NightfillError(
                f"It is over the limit for workbooks, of {MAX_WORKBOOK_BYTES // 10**6} MB unpacked and "
                f"{MAX_CELLS:,} cells from a sheet's first to its last. Save it as CSV."
            )


def _cells(sheet: bytes) -> int:
    def column_number(letters: bytes) -> int:
        return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))

    width: int = max(map(column_number, set(_COLUMN.findall(sheet))), default=0)
    return width * max(map(int, _ROW.findall(sheet)), default=0)


def _read_sheet(sheet: CalamineSheet, layout: Layout) -> Iterator[Block]:
    if sheet.end is None:
        return
    if layout.columns:
        above, names = -1, list(layout.columns)
    else:
        top = (columns.header_names(row) for row in _rows(sheet))
        above, names = columns.best_header(layout, enumerate(top), lambda row: row[1]) or (0, [])
    wanted = columns.needed(layout, names)
    rows = (row + [""] * (len(names) - len(row)) for row in islice(_rows(sheet), above + 1, None) if any(row))
    yield Block(text_table(list(islice(rows, BLOCK_RECORDS)), names, wanted), names)
    while batch := list(islice(rows, BLOCK_RECORDS)):
        yield Block(text_table(batch, names, wanted), names)


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """A cell that is merged down over several rows gives its value to each."""
    first_column = sheet.start[1] if sheet.start else 0
    from_above = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for number in range(top + 1, min(bottom, sheet.total_height) + 1):
            from_above[number].append(left - first_column)
    above: list[str] = []
    for number, cells in enumerate(sheet.iter_rows()):
        row = [(float_text(c, EXACT_UP_TO) or "") if type(c) is float else str(c).strip() for c in cells]
        for column in from_above.get(number, ()):
            if 0 <= column < len(above):
                row[column] = above[column]
        yield (above := row)
