"""What is known of each item on a given day."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightfill.home import Home
from nightfill.storage.deliveries import Delivery
from nightfill.storage.holdings import NOBODY, Holdings, spans
from nightfill.storage.schemas import ITEMS
from nightfill.storage.snapshot import Snapshot

UNLISTED, OFF_SALE, ON_SALE = range(3)
STOCK = pa.schema({"item_id": pa.string(), "day": pa.date32(), "available": pa.bool_()})


def items_on(home: Home, lake: Snapshot, day: date) -> pa.Table:
    """Every item seen through `day` or listed in a catalog, by id. Nothing that a log said later shows."""
    said = _statements(lake, day)
    items = pc.unique(said["item_id"]).sort()

    def last_word(column: str) -> pa.ChunkedArray:
        stated = said.filter(pc.field(column).is_valid())
        stated = stated.sort_by([("priority", "descending"), (column, "descending")])
        return stated[column].take(pc.index_in(items, stated["item_id"]))  # finds the first

    stock = np.full(len(items), UNLISTED)
    for _, stock in _stock_after_each_catalog(lake, items):  # noqa: B007
        pass
    suggestible = pc.invert(pc.is_in(items, pa.array(home.settings.input.unsuggestible(), pa.string())))
    columns = [
        items,
        last_word("title"),
        last_word("category"),
        stock != OFF_SALE,
        suggestible,
        stock != UNLISTED,
    ]
    return pa.table(columns, ITEMS)


def stock_history(lake: Snapshot, items: pa.Array) -> pa.Table:
    """A row for each night on which a catalog first listed an item, or changed its availability."""
    by_night = {
        catalog.night: stock for catalog, stock in _stock_after_each_catalog(lake, items) if catalog.night
    }
    before, changes = np.full(len(items), UNLISTED), [STOCK.empty_table()]
    for night, stock in sorted(by_night.items()):
        changed, before = np.flatnonzero(stock != before), stock
        changes.append(
            pa.table([items.take(changed), pa.repeat(night, len(changed)), stock[changed] == ON_SALE], STOCK)
        )
    return pa.concat_tables(changes)


def _stock_after_each_catalog(lake: Snapshot, items: pa.Array) -> Iterator[tuple[Delivery, NDArray[np.int8]]]:
    """A blank changes nothing. Where one file says both, the item is on sale."""
    holdings, stock = Holdings.of(lake, "descriptions"), np.full(len(items), UNLISTED, np.int8)
    rows = lake.dataset("descriptions").to_table(
        ["number", "item_id", "available"], pc.field("day").is_null()
    )
    rows = rows.sort_by("number")
    numbers, item = rows["number"].to_numpy(), pc.index_in(rows["item_id"], items).to_numpy()
    stated = pc.if_else(rows["available"], ON_SALE, OFF_SALE).fill_null(UNLISTED).to_numpy()
    for catalog in (d for d in lake.deliveries if d.status == "loaded" and d.is_catalog):
        held, stock = (
            spans(*np.searchsorted(numbers, holdings.held_by([catalog.file_id]).bounds)),
            stock.copy(),
        )
        stock[item[held[stock[item[held]] == UNLISTED]]] = ON_SALE
        for level in (OFF_SALE, ON_SALE):
            stock[item[held[stated[held] == level]]] = level
        yield catalog, stock


def _statements(lake: Snapshot, day: date) -> pa.Table:
    """The distinct things said of items, each with its highest priority: the turn, then the time."""
    turns, keys = (
        Holdings.of(lake, "descriptions").highest(_turns(lake.deliveries)),
        ["item_id", "title", "category"],
    )
    found = [pa.schema([*map(ITEMS.field, keys), ("priority", pa.int64())]).empty_table()]

    def highest(parts: list[pa.Table]) -> pa.Table:
        rows = pa.concat_tables(parts).group_by(keys).aggregate([("priority", "max")])
        return rows.rename_columns({"priority_max": "priority"})

    known = pc.field("day").is_null() | (pc.field("day") <= day)
    for rows in lake.dataset("descriptions").to_batches(["number", *keys, "stated_at"], known):
        turn, seconds = (
            turns.at(rows["number"].to_numpy()),
            rows["stated_at"].cast(pa.int64()).fill_null(0).to_numpy() // 10**6,
        )
        found.append(
            pa.table(
                rows.select(keys).append_column("priority", turn * 2**32 + seconds).filter(turn != NOBODY)
            )
        )
        if sum(map(len, found[1:])) > max(len(found[0]), 1_000_000):  # so that memory follows the items
            found = [highest(found)]
    return highest(found)


def _turns(deliveries: list[Delivery]) -> dict[str, int]:
    """Catalogs speak last. Logs ingested together share a turn, so that their names decide nothing."""
    last_batch = max((delivery.batch for delivery in deliveries), default=0)
    return {
        d.file_id: last_batch + place if d.is_catalog else d.batch for place, d in enumerate(deliveries, 1)
    }
