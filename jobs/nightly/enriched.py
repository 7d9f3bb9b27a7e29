"""The enriched history: observed events and fills, which the lake keeps apart, as one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.storage.schemas import ENRICHED
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot

# "inferred" sorts first, so a gap's fills come just before the session that closes it.
ORDER = [(name, "ascending") for name in ("shopper", "by", "origin", "position", "fill_rank")]


def enriched_index(lake: Snapshot) -> pa.Table:
    """Each shopper's `part` of the histories and `fills_part`. The `revision` changes with either's rows."""
    fills = ShopperTable(lake, "fills").index().drop_columns("basis").rename_columns({"part": "fills_part"})
    return (
        ShopperTable(lake, "histories")
        .index()
        .select(["user_id", "part"])
        .join(fills, "user_id", join_type="inner")
    )


def history_and_fills(lake: Snapshot, shard: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Of some entries of the `enriched_index`."""
    fills = shard.select(["user_id", "fills_part"]).rename_columns({"fills_part": "part"})
    return ShopperTable(lake, "histories").read(shard), ShopperTable(lake, "fills").read(fills)


def interleave(observed: pa.Table, fills: pa.Table) -> pa.Table:
    """Number both as one history. `observed` holds all of each shopper's observed events."""
    halves = [
        rows.append_column("by", rows[day]).append_column("origin", pa.repeat(origin, len(rows)))
        for rows, day, origin in ((observed, "day", "observed"), (fills, "gap_end", "inferred"))
    ]
    rows = pa.concat_tables(halves, promote_options="default").combine_chunks()
    rows = rows.append_column("shopper", pc.rank(rows["user_id"], tiebreaker="min")).sort_by(ORDER)
    chance = rows["chance_elsewhere"]
    of_row_before = pa.chunked_array([pa.nulls(1, chance.type), *chance.chunks])[: len(rows)]
    rows = rows.drop_columns(["position", "chance_elsewhere"])
    rows = rows.append_column("chance_elsewhere", pc.coalesce(chance, of_row_before))
    rows = rows.filter(pc.field("item_id").is_valid())
    shopper = rows["shopper"].to_numpy()
    position = np.arange(len(rows)) + 1 - np.searchsorted(shopper, shopper)
    return rows.append_column("position", [position]).select(ENRICHED.names).cast(ENRICHED)
