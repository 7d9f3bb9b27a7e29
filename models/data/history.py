"""The order of a shopper's events, without Spark. `sessionize` numbers them in the same way."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.data.arrays import hash_texts, scatter
from nightfill.models.data.interactions import KINDS


def number_events(events: pa.Table) -> pa.Table:
    """Distinct events (user_id, item_id, event, occurred_at, day), in order, each with its `position`.

    Events of one instant go by a hash: an order by id would leak into what the models learn.
    """
    tie = scatter(*(hash_texts(events[name].to_pylist()) for name in ("user_id", "item_id")))
    keys = events.select(["user_id", "day", "occurred_at", "item_id"]).add_column(3, "tie", [tie])
    keys = keys.append_column("kind", pc.index_in(events["event"], pa.array(KINDS)))
    events = events.take(pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]))
    user = pc.index_in(events["user_id"], pc.unique(events["user_id"])).to_numpy()
    return events.append_column("position", [np.arange(len(user)) + 1 - np.searchsorted(user, user)])
