"""Each format's files. A fill is marked in all of them."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from nightfill.jobs.export.rows import ROWS

RECTOOLS = pa.schema(
    [
        *map(ROWS.field, ("user_id", "item_id", "weight")),
        ("datetime", pa.timestamp("us")),
        *map(ROWS.field, ("origin", "event")),
    ]
)
RECBOLE_SETTINGS = """\
encoding: utf-8
load_col:
  inter: [user_id, item_id, timestamp, weight, origin, event]
  item: [item_id, title, category]
"""


def write_parquet(folder: Path, rows: Iterable[pa.Table], items: pa.Table) -> None:
    """It needs no time for a fill, and so has none."""
    schema = ROWS.remove(ROWS.get_field_index("time"))
    _parquet(folder / "interactions.parquet", schema, rows)
    pq.write_table(items, folder / "items.parquet")


def write_rectools(folder: Path, rows: Iterable[pa.Table], items: pa.Table) -> None:
    _parquet(
        folder / "interactions.parquet", RECTOOLS, (r.rename_columns({"time": "datetime"}) for r in rows)
    )
    features = [
        pa.table({"id": items["item_id"], "feature": pa.repeat(name, len(items)), "value": items[name]})
        for name in ("category", "brand")
    ]
    pq.write_table(pa.concat_tables(features).drop_null(), folder / "item_features.parquet")


def write_recbole(folder: Path, rows: Iterable[pa.Table], items: pa.Table) -> None:
    """Atomic files, in a folder of the data set's name."""
    (folder / "nightfill").mkdir()
    (folder / "nightfill.yaml").write_text(RECBOLE_SETTINGS)
    _atomic_file(
        folder / "nightfill/nightfill.inter",
        ["user_id:token", "item_id:token", "timestamp:float", "weight:float", "origin:token", "event:token"],
        ([r["user_id"], r["item_id"], seconds(r), r["weight"], r["origin"], events(r)] for r in rows),
    )
    # RecBole takes empty text for a missing value, which it cannot split into words.
    words = pc.utf8_trim_whitespace(pc.replace_substring_regex(items["title"], r"\s+", " "))
    title = pc.if_else(pc.not_equal(words, "").fill_null(False), words, items["item_id"])
    _atomic_file(
        folder / "nightfill/nightfill.item",
        ["item_id:token", "title:token_seq", "category:token"],
        [[items["item_id"], title, items["category"]]],
    )


def seconds(rows: pa.Table) -> pa.ChunkedArray:
    """Since 1970."""
    return pc.divide(rows["time"].cast(pa.int64()), 1_000_000)


def events(rows: pa.Table) -> pa.ChunkedArray:
    """A fill is no purchase, so it gets a kind of its own."""
    return pc.coalesce(rows["event"], rows["origin"])


def _parquet(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(path, schema) as file:
        for table in tables:
            file.write_table(table.select(schema.names).cast(schema))


def _atomic_file(path: Path, header: list[str], pieces: Iterable[list[pa.ChunkedArray]]) -> None:
    """RecBole splits the header by itself, so only the rows may have quotes."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    with path.open("wb") as file:
        file.write(f"{'\t'.join(header)}\n".encode())
        for columns in pieces:
            pyarrow.csv.write_csv(pa.table(columns, header), file, options)
