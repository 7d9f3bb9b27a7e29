"""Whether any order line has several rows. Where none does, Spark is spared a pass to merge them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from numpy.typing import NDArray

from nightfill.storage.schemas import HAS_LINE_DETAILS, LINE_KEY, ORDER

MAX_ROWS = 50_000_000  # at 8 bytes each. Beyond them the pass is simply made
INSTANT = pc.if_else(
    ORDER.is_valid() & pc.field("event").isin(["purchase", "cancel"]),
    pc.scalar(pa.scalar(0, pa.int64())),
    pc.field("occurred_at").cast(pa.int64()),
)


def may_have_split_lines(events: ds.Dataset, *within: str) -> bool:
    """From a hash of each row's line, so it may say yes wrongly, but never no."""
    if not events.scanner([], HAS_LINE_DETAILS).head(1):
        return False
    if events.count_rows() > MAX_ROWS:
        return True
    columns = {name: pc.field(name) for name in (*within, *LINE_KEY)} | {"instant": INSTANT}
    hashes = np.sort(np.concatenate([_hashes(rows) for rows in events.to_batches(columns)]))
    return bool(np.any(hashes[1:] == hashes[:-1]))


def _hashes(rows: pa.RecordBatch) -> NDArray[np.int64]:
    hashes = np.zeros(len(rows), np.int64)
    for column in rows.columns:
        values = pc.dictionary_encode(column, null_encoding="encode")
        each = np.fromiter(map(hash, values.dictionary.to_pylist()), np.int64)
        hashes = hashes * 1_000_003 + each[values.indices.to_numpy()]
    return hashes
