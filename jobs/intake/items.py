"""What is known of each item on a given day."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import acero

from nightfill.home import Home
from nightfill.storage.deliveries import Delivery

TURNS = pa.schema({"file_id": pa.string(), "turn": pa.int64(), "in_catalog": pa.bool_()})


def tonights_items(home: Home, day: date) -> pa.Table:
    """Without what was ingested after the night began."""
    return current_items(home, day, home.lake.state().tonights_deliveries())


def current_items(home: Home, day: date, deliveries: list[Delivery] | None = None) -> pa.Table:
    """Every item seen through `day` or listed in a catalog, by id. Nothing that a log said later shows."""
    said = _statements(home, day, home.lake.state().deliveries if deliveries is None else deliveries)
    items = pc.unique(said["item_id"]).sort()

    def last_word(column: str) -> pa.ChunkedArray:
        stated = said.filter(pc.field(column).is_valid())
        stated = stated.sort_by([("priority", "descending"), (column, "descending")])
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


def _statements(home: Home, day: date, deliveries: list[Delivery]) -> pa.Table:
    """The distinct things said of items, each with its highest priority: the file's turn, then the time."""
    descriptions = home.lake.dataset("descriptions")
    known = pc.field("day").is_null() | (pc.field("day") <= day)
    scan = acero.Declaration("scan", acero.ScanNodeOptions(descriptions))
    sides = [
        acero.Declaration("filter", acero.FilterNodeOptions(known), [scan]),
        acero.Declaration("table_source", acero.TableSourceNodeOptions(_turns(deliveries))),
    ]
    keys = ["item_id", "title", "category", "available", "in_catalog"]
    seconds = pc.coalesce(pc.field("stated_at").cast(pa.int64()), pc.scalar(0)) / 10**6
    columns = [*map(pc.field, keys), pc.field("turn") * 2**32 + seconds]
    highest = acero.AggregateNodeOptions([("priority", "hash_max", None, "priority")], keys)
    plan = [
        acero.Declaration("hashjoin", acero.HashJoinNodeOptions("inner", "file_id", "file_id"), sides),
        acero.Declaration("project", acero.ProjectNodeOptions(columns, [*keys, "priority"])),
        acero.Declaration("aggregate", highest),
    ]
    return acero.Declaration.from_sequence(plan).to_table()  # streams, so memory follows the items


def _turns(deliveries: list[Delivery]) -> pa.Table:
    """Catalogs speak last. Logs ingested together share a turn, so that their names decide nothing."""
    last_batch = max((delivery.batch for delivery in deliveries), default=0)
    turns = [last_batch + place if d.is_catalog else d.batch for place, d in enumerate(deliveries, 1)]
    return pa.table(
        [[d.file_id for d in deliveries], turns, [d.is_catalog for d in deliveries]], schema=TURNS
    )
