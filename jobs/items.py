"""What is known of each item on a given day."""

from datetime import date

import pyarrow as pa
import pyarrow.acero as acero
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.storage.deliveries import Delivery


def current_items(home: Home, day: date) -> pa.Table:
    """Every item seen through `day` or listed in a catalog, by id. Nothing that a log said later shows."""
    said = _statements(home, day)
    items = pc.unique(said["item_id"]).sort()

    def last_word(column: str) -> pa.ChunkedArray:
        stated = said.filter(pc.field(column).is_valid())
        order = [(name, "descending") for name in ("in_catalog", "turn", "stated_at_max", column)]
        stated = stated.sort_by(order)
        return stated[column].take(pc.index_in(items, stated["item_id"]))  # finds the first

    unsuggestible = pa.array(home.settings.input.unsuggestible(), pa.string())
    return pa.table(
        {
            "item_id": items,
            "title": last_word("title"),
            "category": last_word("category"),
            "available": last_word("available").fill_null(True),
            "suggestible": pc.invert(pc.is_in(items, unsuggestible)),
            "in_catalog": last_word("in_catalog"),
        }
    )


def _statements(home: Home, day: date) -> pa.Table:
    """The distinct things that each file says, when it last said them, and the file's turn to speak."""
    known = pc.field("day").is_null() | (pc.field("day") <= day)
    keys = ["file_id", "item_id", "title", "category", "available"]
    latest = acero.AggregateNodeOptions([("stated_at", "hash_max", None, "stated_at_max")], keys)
    plan = [
        acero.Declaration("scan", acero.ScanNodeOptions(home.lake.dataset("descriptions"))),
        acero.Declaration("filter", acero.FilterNodeOptions(known)),
        acero.Declaration("aggregate", latest),
    ]
    said = acero.Declaration.from_sequence(plan).to_table()
    deliveries = home.lake.state().deliveries
    file = pc.index_in(said["file_id"], pa.array([delivery.file_id for delivery in deliveries], pa.string()))
    turns = pa.array([_turn(place, delivery) for place, delivery in enumerate(deliveries)], pa.int64())
    in_catalog = pa.array([delivery.is_catalog for delivery in deliveries], pa.bool_())
    return said.append_column("turn", turns.take(file)).append_column("in_catalog", in_catalog.take(file))


def _turn(place: int, delivery: Delivery) -> int:
    """Logs ingested together share a turn, so that among them the latest event decides, not a file's name."""
    return place if delivery.is_catalog else delivery.batch
