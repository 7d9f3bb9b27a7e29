"""The rows that every format is made from."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.jobs.nightly.enriched import enriched_index, history_and_fills, interleave
from nightfill.models.data.fill_weights import fill_weights
from nightfill.progress import track
from nightfill.storage.schemas import ENRICHED, INSTANT, IS_OBSERVED, LINE, OBSERVED
from nightfill.storage.shopper_table import shards, shoppers_with
from nightfill.storage.snapshot import Snapshot

EVENTS_AT_ONCE = 200_000
KEPT = ["user_id", "position", "item_id", "origin", "event", "occurred_at", "day", *LINE]
KEPT += ["gap_start", "gap_end", "fill_rank", "confidence"]
ADDED = {"chance": pa.float32(), "weight": pa.float32(), "time": INSTANT}
ROWS = pa.schema([*map(ENRICHED.field, KEPT), *ADDED.items()])


def training_rows(lake: Snapshot, fills: int, scale: float) -> Iterator[pa.Table]:
    """Whole shoppers at a time, in order, with at most that many `fills` in a gap."""
    for shard in track(shards(enriched_index(lake), shoppers_with(lake, EVENTS_AT_ONCE)), "Exporting"):
        history, guesses = history_and_fills(lake, shard)
        observed = history.filter(IS_OBSERVED).select(OBSERVED.names)
        rows = interleave(observed, guesses.filter(pc.field("fill_rank") <= fills))
        added = pc.multiply(rows["chance_elsewhere"], rows["confidence"]), _weights(rows, scale), _times(rows)
        yield pa.table([*rows.select(KEPT).columns, *added], ROWS)


def _weights(rows: pa.Table, scale: float) -> pa.Array:
    is_fact = rows["occurred_at"].is_valid().to_numpy()
    shopper = np.cumsum(rows["position"].to_numpy() == 1) - 1
    events = np.bincount(shopper[is_fact])[shopper]
    return pa.array(np.where(is_fact, 1, scale * fill_weights(events)))


def _times(rows: pa.Table) -> pa.ChunkedArray:
    """An event's own time. A fill gets the middle of its gap, for the formats that cannot do without."""
    known = rows["occurred_at"].cast(pa.int64())
    before, after = pc.fill_null_forward(known), pc.fill_null_backward(known)
    return pc.divide(pc.add(before, after), 2).cast(INSTANT)
