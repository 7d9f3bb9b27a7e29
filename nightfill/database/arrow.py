"""A query's rows as typed Arrow batches."""

import itertools
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.database.reader import Column, TextRow, Type, distinct_names
from nightfill.errors import NightfillError, first_line

BATCH_ROWS = 50_000
ARROW_TYPES: dict[Type, pa.DataType] = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
    "json": pa.string(),
    "text": pa.string(),
}


def batches(columns: Sequence[Column], rows: Iterator[TextRow]) -> pa.RecordBatchReader:
    schema = pa.schema(zip(distinct_names(columns), (ARROW_TYPES[c.type] for c in columns), strict=True))
    chunks = iter(lambda: list(itertools.islice(rows, BATCH_ROWS)), [])
    typed = (
        pa.record_batch(list(map(_array, columns, zip(*chunk, strict=True), strict=True)), schema)
        for chunk in chunks
    )
    return pa.RecordBatchReader.from_batches(schema, typed)


def _array(column: Column, values: TextRow) -> pa.Array:
    texts = pa.array(values, pa.string())
    try:
        return pc.equal(texts, "t") if column.type == "boolean" else texts.cast(ARROW_TYPES[column.type])
    except pa.ArrowInvalid as error:
        raise NightfillError(
            f"Arrow cannot hold a value of {column.name} ({first_line(error)}). Cast the column to text."
        ) from None
