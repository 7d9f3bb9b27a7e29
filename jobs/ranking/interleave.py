"""Number observed events and fills as one history."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.data.arrays import changes
from nightfill.storage.schemas import ENRICHED

# "inferred" sorts first, so a gap's fills come just before the session that closes it.
ORDER = [(name, "ascending") for name in ("user_id", "by", "origin", "position", "fill_rank")]


def interleave(observed: pa.Table, fills: pa.Table) -> pa.Table:
    """`observed` holds whole histories."""
    halves = [
        rows.append_column("by", rows[day]).append_column("origin", pa.repeat(origin, len(rows)))
        for rows, day, origin in ((observed, "day", "observed"), (fills, "gap_end", "inferred"))
    ]
    rows = pa.concat_tables(halves, promote_options="default").sort_by(ORDER).drop_columns("position")
    shopper = pc.dictionary_encode(rows["user_id"].combine_chunks()).indices.to_numpy()
    position = np.arange(len(rows)) + 1 - np.flatnonzero(changes(shopper))[shopper]
    return rows.append_column("position", [position]).select(ENRICHED.names).cast(ENRICHED)
