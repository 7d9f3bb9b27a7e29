"""A SQL source cannot say which day an order has left, but the lake still holds it there."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.intake.facts import recorded_facts
from nightfill.jobs.intake.pieces import Piece
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.storage.holdings import Holdings
from nightfill.storage.schemas import EVENTS, ORDER
from nightfill.storage.snapshot import Snapshot

IS_RETURN = pc.field("event") == "return"
KEY = pa.schema(map(EVENTS.field, ("order_id", "event")))


def pieces_left(home: Home, lake: Snapshot, source: str, pieces: Sequence[Piece]) -> dict[str, bool]:
    """The paths of the source's other pieces that hold an order of these, and whether they hold no more."""
    loaded = {d.path: d for d in lake.deliveries if d.is_loaded_log and d.path.startswith(f"{source}/")}
    others = loaded.keys() - {piece.path for piece in pieces}
    changed = [p for p in pieces if p.path not in loaded or loaded[p.path].digest != p.digest]
    if not (others and changed and len(rows := _order_rows(home, lake, changed))):
        return {}
    # A return that outlives its purchase, in a table whose old rows are deleted, has not moved that purchase.
    returned, sold = (pc.unique(rows.filter(kind)["order_id"]) for kind in (IS_RETURN, ~IS_RETURN))
    theirs = (IS_RETURN & ORDER.isin(returned)) | (~IS_RETURN & ORDER.isin(sold))
    numbers = np.sort(lake.dataset("events").to_table(["number"], theirs)[0].to_numpy())
    holdings = Holdings.of(lake, "events")
    holders, keepers = holdings.count(numbers), set(holdings.without(numbers).ranges["file_id"].to_pylist())
    return {path: loaded[path].file_id not in keepers for path in others if holders[loaded[path].file_id]}


def _order_rows(home: Home, lake: Snapshot, pieces: Sequence[Piece]) -> pa.Table:
    """With their ids as the lake has them. A piece that will not load takes no order from another."""
    options = ReadOptions(home.settings.shop.timezone, home.today(), None, facts=recorded_facts(lake))
    found = [KEY.empty_table()]
    for piece in pieces:
        reader = FileReader(piece.location, piece.layout, options)
        blocks = [rows.select(KEY.names).drop_null() for rows, _ in reader.batches()]
        found += [] if reader.error else blocks
    return pa.concat_tables(found)
