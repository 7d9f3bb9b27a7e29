"""Opening a file by its format, as blocks of records."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nightfill.errors import NightfillError
from nightfill.layouts import columns
from nightfill.layouts.blocks import CUT_OFF, Block, chunks, is_gzip, open_text, parse_json
from nightfill.layouts.delimited import read_delimited
from nightfill.layouts.layout import Layout

EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".inter", ".item"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
PARQUET_ROWS = 65_536


def read_blocks(path: Path, layout: Layout) -> Iterator[Block]:
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    kind = EXTENSIONS.get(extension) or layout.format or ("csv" if extension == ".txt" else None)
    if kind is None:
        raise NightfillError(
            "Its name does not end in .csv, .tsv, .jsonl or .parquet, with or without .gz. "
            "Convert or remove it, or set `format` in its [input] settings."
        )
    try:
        yield from {"csv": read_delimited, "jsonl": _read_json_lines, "parquet": _read_parquet}[kind](
            path, layout
        )
    except UnicodeError:
        raise NightfillError(
            f"It is not {layout.encoding.upper()} text. Save it as UTF-8, or set `encoding` in its [input] "
            'settings, such as encoding = "cp1252".'
        ) from None
    except EOFError:
        raise NightfillError(CUT_OFF) from None
    except (OSError, csv.Error, zlib.error, pa.ArrowException) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise NightfillError(f"It cannot be read ({cause}). Deliver a whole, readable copy.") from None


def _read_json_lines(path: Path, layout: Layout) -> Iterator[Block]:
    keys: set[str] = set()
    with open_text(path, layout.encoding) as text:
        for chunk in chunks(text):
            if not keys and chunk.lstrip().startswith("["):
                raise NightfillError("It is one JSON array. Write one object a line, as `jq -c '.[]'` does.")
            block = _parse_json_lines(chunk)
            keys.update(block.names)
            yield block
    if not keys:
        raise NightfillError("It holds no JSON objects. Export it again, with one object a line.")
    columns.require(layout, keys)


def _parse_json_lines(chunk: str) -> Block:
    records: list[dict[str, object]] = []
    broken = {}
    for line in filter(str.strip, chunk.split("\n")):
        try:
            record = parse_json(line)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            broken[len(records)], record = "not one JSON object on a line", {}
        records.append(record)
    if len(records) - 1 in broken and not chunk.endswith("\n"):
        raise NightfillError(CUT_OFF)
    return Block(records, sorted(set().union(*records)), broken)


def _read_parquet(path: Path, layout: Layout) -> Iterator[Block]:
    with gzip.open(path) if is_gzip(path) else path.open("rb") as source:
        file = pq.ParquetFile(source, coerce_int96_timestamp_unit="us")
        header = file.schema_arrow.names
        # Spark and Hive write instants as INT96, which Arrow takes for times with no zone.
        instants = {column.path for column in file.schema if column.physical_type == "INT96"}
        for batch in file.iter_batches(
            PARQUET_ROWS, columns=columns.needed(layout, header), use_threads=False
        ):
            fields = [
                f.with_type(pa.timestamp("us", "UTC")) if f.name in instants else f for f in batch.schema
            ]
            yield Block(pa.table(batch).cast(pa.schema(fields)), header)
