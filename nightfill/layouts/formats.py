"""Opening a file by its format, as blocks of records."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from nightfill.errors import NightfillError
from nightfill.layouts import columns
from nightfill.layouts.advice import NeedsSettings
from nightfill.layouts.blocks import BLOCK_RECORDS, CUT_OFF, Block, DataFile
from nightfill.layouts.delimited import read_delimited
from nightfill.layouts.layout import Layout
from nightfill.layouts.records import read_json, read_xml_feed
from nightfill.layouts.workbooks import read_workbook
from nightfill.storage.address import Address

EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".inter", ".item"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    ".xml": "xml",
}
MAX_MEMBERS, MAX_ARCHIVE_BYTES = 1000, 10 * 10**9  # unpacked
# zipfile raises RuntimeError for a password, or for a compression that it lacks.
UNREADABLE = (
    *(OSError, RuntimeError, csv.Error, zlib.error, zipfile.BadZipFile),
    *(pa.ArrowException, CalamineError, ParseError),
)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_blocks(address: Address, layout: Layout) -> Iterator[Block]:
    path = PurePath(str(address))
    try:
        with ExitStack() as opened:  # a decompressor does not close what it is given
            file = DataFile(path.name, lambda: opened.enter_context(address.open("rb")))
            if path.suffix.lower() == ".zip":
                yield from _read_archive(file, path, layout)
            else:
                yield from _read(_unpacked(file), path, layout)
    except EOFError:
        raise NightfillError(CUT_OFF) from None
    except UNREADABLE as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise NightfillError(f"It cannot be read ({cause}). Deliver a whole, readable copy.") from None


def path_values(path: PurePath, layout: Layout) -> dict[str, str]:
    """The columns that stand in a file's path, such as event=view/. With its bytes, they decide its rows."""
    folders = takewhile(lambda folder: "=" in folder, reversed(path.parent.parts))
    pairs = (folder.split("=", 1) for folder in folders)
    values = {unquote(name): unquote(value).replace(HIVE_NULL, "") for name, value in pairs}
    in_name = layout.columns_in_name and layout.columns_in_name.search(path.name)
    return values | in_name.groupdict("") if in_name else values


def _unpacked(file: DataFile) -> DataFile:
    name = PurePath(file.name).stem
    match _extension(file):
        case ".gz":
            return DataFile(name, lambda: io.BufferedReader(gzip.GzipFile(fileobj=file.open())))
        case ".zst":
            return DataFile(name, lambda: io.BufferedReader(pa.input_stream(file.open(), "zstd")))
    return file


def _read_archive(packed: DataFile, path: PurePath, layout: Layout) -> Iterator[Block]:
    with zipfile.ZipFile(packed.open()) as archive:
        members = archive.infolist()
        if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
            raise NightfillError(
                f"It is over the limit for archives, of {MAX_MEMBERS:,} files and "
                f"{MAX_ARCHIVE_BYTES // 10**9} GB unpacked. Deliver its files unpacked."
            )
        files = {
            member.filename: DataFile(member.filename, partial(archive.open, member.filename))
            for member in members
            if not member.is_dir() and not PurePath(member.filename).name.startswith((".", "_"))
        }
        data = [name for name, file in files.items() if _extension(file) in EXTENSIONS] or list(files)
        if not data:
            raise NightfillError("It is an empty archive. Export it again, or remove it.")
        for name in data:
            for block in _read(files[name], path.parent / name, layout):
                block.left_out += [other for other in files if other not in data]
                yield block


def _read(file: DataFile, path: PurePath, layout: Layout) -> Iterator[Block]:
    values = path_values(path, layout)
    try:
        for block in READERS[_format(file, layout)](file, layout):
            yield _with_values(block, values)
    except UnicodeError:
        start = file.start()
        wide = "utf-16" if start.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-16-le"
        likely = wide if b"\0" in start else "cp1252"
        cause = f"It is not {layout.encoding.upper()} text."
        if likely == layout.encoding:
            raise NightfillError(f"{cause} Save it as UTF-8, and remove `encoding`.") from None
        raise NeedsSettings(cause, {"encoding": likely}, "save it as UTF-8") from None


def _extension(file: DataFile) -> str:
    return PurePath(file.name).suffix.lower()


def _format(file: DataFile, layout: Layout) -> str:
    if known := EXTENSIONS.get(_extension(file)) or layout.format:
        return known
    if _extension(file) not in ("", ".txt"):
        raise NightfillError(
            "Its name does not end in .csv, .tsv, .txt, .json, .jsonl, .parquet, .xlsx or .zip. "
            f"Convert or remove it, or set `format` under {layout.TABLE} in nightfill.toml."
        )
    start = file.start()
    return "parquet" if start.startswith(b"PAR1") else "jsonl" if start.startswith((b"{", b"[")) else "csv"


def _with_values(block: Block, values: dict[str, str]) -> Block:
    """A column of the file's own outranks one in its path."""
    for name, value in values.items():
        if not columns.matching(name, block.names):
            block.names = [*block.names, name]
            if isinstance(block.records, list):
                block.records = [{**record, name: value} for record in block.records]
            else:
                block.records = block.records.append_column(name, pa.repeat(value, len(block.records)))
    return block


def _read_parquet(file: DataFile, layout: Layout) -> Iterator[Block]:
    with file.open() as content:
        source = content if content.seekable() else pa.BufferReader(content.read())
        parquet = pq.ParquetFile(source, coerce_int96_timestamp_unit="us")
        header = parquet.schema_arrow.names
        wanted = columns.needed(layout, header)
        # Spark and Hive write instants as INT96, which Arrow takes for times with no zone.
        instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
        for batch in parquet.iter_batches(BLOCK_RECORDS, columns=wanted, use_threads=False):
            fields = [
                f.with_type(pa.timestamp("us", "UTC")) if f.name in instants else f for f in batch.schema
            ]
            yield Block(pa.table(batch).cast(pa.schema(fields)), header)
        if not parquet.metadata.num_rows:
            yield Block(parquet.schema_arrow.empty_table(), header)


READERS = {
    "csv": read_delimited,
    "jsonl": read_json,
    "parquet": _read_parquet,
    "xlsx": read_workbook,
    "xml": read_xml_feed,
}
