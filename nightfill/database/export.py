"""A query's rows as CSV, JSON or Parquet, written as they arrive."""

import codecs
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import IO

from nightfill.database.reader import Column, TextRow, Type, distinct_names

NUMBERS = ("integer", "number")
NOT_FINITE = ("NaN", "Infinity", "-Infinity")
# What a spreadsheet would run. Some also take the full-width forms of these signs.
FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def write_csv(columns: Sequence[Column], rows: Iterator[TextRow], sink: IO[bytes]) -> None:
    """As Postgres writes CSV. Python's csv module would not tell NULL from empty text."""
    for row in itertools.chain([tuple(column.name for column in columns)], rows):
        sink.write(f"{','.join(map(_csv_field, row))}\n".encode())


def write_spreadsheet(columns: Sequence[Column], rows: Iterator[TextRow], sink: IO[bytes]) -> None:
    """CSV in which text stays text. Without the byte order mark, Excel would not read it as UTF-8."""
    sink.write(codecs.BOM_UTF8 + f"{','.join(_cell(column.name, 'text') for column in columns)}\n".encode())
    types = [column.type for column in columns]
    for row in rows:
        sink.write(f"{','.join(map(_cell, row, types, strict=True))}\n".encode())


def write_json(columns: Sequence[Column], rows: Iterator[TextRow], sink: IO[bytes]) -> None:
    """An array with one object for each row. Numbers keep all their digits."""
    keys = [json.dumps(name, ensure_ascii=False) for name in distinct_names(columns)]
    types = [column.type for column in columns]
    sink.write(b"[")
    for number, row in enumerate(rows):
        members = ", ".join(
            map("{}: {}".format, keys, map(_json_value, row, types, strict=True), strict=True)
        )
        sink.write(f"{',' if number else ''}\n{{{members}}}".encode())
    sink.write(b"\n]\n")


def write_parquet(columns: Sequence[Column], rows: Iterator[TextRow], sink: IO[bytes]) -> None:
    import pyarrow.parquet as pq  # the other formats start sooner without it

    from nightfill.database.arrow import batches

    reader = batches(columns, rows)
    with pq.ParquetWriter(sink, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)


WRITERS = {"csv": write_csv, "spreadsheet": write_spreadsheet, "json": write_json, "parquet": write_parquet}


def _csv_field(value: str | None) -> str:
    if value is None:
        return ""
    if value in {"", "\\."} or "," in value or '"' in value or "\n" in value or "\r" in value:
        return _quoted(value)
    return value


def _cell(value: str | None, type: Type) -> str:
    if value is None or (type in NUMBERS and value not in NOT_FINITE):
        return value or ""
    return _quoted(f"'{value}" if FORMULA.match(value) else value)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _json_value(value: str | None, type: Type) -> str:
    if value is None:
        return "null"
    if type == "json" or (type in NUMBERS and value not in NOT_FINITE):
        return value
    if type == "boolean":
        return json.dumps(value == "t")
    if type in ("timestamp", "instant"):  # ISO 8601, with the offset's minutes
        value = re.sub(r"(:[\d.]+[-+]\d\d)$", r"\1:00", value.replace(" ", "T", 1))
    return json.dumps(value, ensure_ascii=False)
