"""Questions about a table of the lake that are answered without holding it in memory."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from nightfill.storage.deliveries import Delivery


def from_deliveries(deliveries: Iterable[Delivery]) -> pc.Expression:
    return pc.field("file_id").isin(pa.array([delivery.file_id for delivery in deliveries], pa.string()))


def count_by(column: str, rows: ds.Dataset | Iterable[pa.RecordBatch]) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for batch in rows.to_batches(columns=[column]) if isinstance(rows, ds.Dataset) else rows:
        counts.update({row["values"]: row["counts"] for row in pc.value_counts(batch[column]).to_pylist()})
    return counts


def differences(wanted: pa.Table, held: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The rows that are only wanted, and those that are only held, by the columns of `held`."""
    keys = held.column_names
    return wanted.join(held, keys, join_type="left anti"), held.join(wanted, keys, join_type="left anti")


def distinct(batches: Iterable[pa.RecordBatch], column: str = "user_id") -> pa.Array:
    """Holds about each value twice at most, however many rows there are."""
    found, waiting, count = pa.array([], pa.string()), [], 0
    for batch in batches:
        waiting.append(pc.unique(batch[column]))
        count += len(waiting[-1])
        if count > max(len(found), 1_000_000):
            found, waiting, count = pc.unique(pa.chunked_array([found, *waiting])), [], 0
    return pc.unique(pa.chunked_array([found, *waiting])).drop_null()
