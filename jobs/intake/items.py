"""What is known of each item on a given day."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.intake.stock import OFF_SALE, UNLISTED, stock_after_each_catalog
from nightfill.storage.deliveries import Delivery
from nightfill.storage.holdings import NOBODY, Holdings
from nightfill.storage.scans import count_by
from nightfill.storage.schemas import DESCRIPTIONS, IS_OBSERVED, ITEMS
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot

FIELDS = ["title", "category", "product_id", "price", "currency", "brand", "url", "image_url"]
WEIGHTS = {"turn": "max", "lines": "sum", "stated_at": "max"}


class Items(NamedTuple):
    table: pa.Table
    cut_short: list[Delivery]  # the current catalogs that lost over half their items


def items_on(home: Home, lake: Snapshot, day: date) -> Items:
    """Every item seen through `day` or listed in a catalog, by id. Nothing that a log said later shows."""
    said, settings = _statements(lake, day), home.settings.input
    items = pc.unique(said["item_id"]).sort()
    columns = {"item_id": items} | {field: _best(said, field, items) for field in FIELDS}
    columns["product_id"] = products = pc.coalesce(columns["product_id"], items)
    levels, cut_short = np.full(len(items), UNLISTED), {}
    for stock in stock_after_each_catalog(lake, items, settings.catalog_layout().full):
        levels, cut_short[stock.catalog.path] = stock.levels, stock.catalog if stock.is_cut_short else None
    barred = pa.array(settings.unsuggestible(), pa.string())
    columns["suggestible"] = pc.invert(pc.or_(pc.is_in(items, barred), pc.is_in(products, barred)))
    columns["in_catalog"] = pc.is_in(items, said.filter(pc.field("turn") > 0)["item_id"].combine_chunks())
    # A log may name a product itself, as the view of its page does. That is no variant to sell.
    is_page = pc.and_not(
        pc.is_in(items, pc.unique(products.filter(columns["in_catalog"]))), columns["in_catalog"]
    )
    columns |= {
        "available": pc.and_not(pa.array(levels != OFF_SALE), is_page),
        "purchases": _purchases(lake, items, products),
    }
    return Items(
        pa.table([columns[name] for name in ITEMS.names], ITEMS), list(filter(None, cut_short.values()))
    )


def _best(said: pa.Table, field: str, items: pa.Array) -> pa.ChunkedArray:
    """The value in the latest catalog that has one, else the one on the most lines of the logs."""
    stated = _weighed(said.filter(pc.field(field).is_valid()), ["item_id", field])
    stated = stated.sort_by([(name, "descending") for name in (*WEIGHTS, field)])
    return stated[field].take(pc.index_in(items, stated["item_id"]))  # finds the first


def _statements(lake: Snapshot, day: date) -> pa.Table:
    """The distinct things said of items. A catalog's `turn` is its place among the deliveries, a log's 0."""
    turns = {d.file_id: place * d.is_catalog for place, d in enumerate(lake.deliveries, 1)}
    highest, keys = Holdings.of(lake, "descriptions").highest(turns), ["item_id", *FIELDS]
    found = [
        DESCRIPTIONS.empty_table().append_column("turn", pa.array([], pa.int64())).select([*keys, *WEIGHTS])
    ]
    for rows in lake.dataset("descriptions").to_batches(
        filter=pc.field("day").is_null() | (pc.field("day") <= day)
    ):
        turn = highest.at(rows["number"].to_numpy())
        found.append(
            pa.table(rows.append_column("turn", turn).filter(turn != NOBODY)).select([*keys, *WEIGHTS])
        )
        if sum(map(len, found[1:])) > max(len(found[0]), 1_000_000):  # so that memory follows the items
            found = [_weighed(pa.concat_tables(found), keys)]
    return _weighed(pa.concat_tables(found), keys)


def _weighed(said: pa.Table, keys: list[str]) -> pa.Table:
    return said.group_by(keys).aggregate(list(WEIGHTS.items())).rename_columns([*keys, *WEIGHTS])


def _purchases(lake: Snapshot, items: pa.Array, products: pa.Array) -> list[int]:
    """They only choose among variants, so a shop with none is spared the count."""
    if not pc.any(pc.not_equal(items, products)).as_py():
        return [0] * len(items)
    bought = ShopperTable(lake, "histories").scan(
        None, ["item_id"], IS_OBSERVED & (pc.field("event") == "purchase")
    )
    counts = count_by("item_id", bought)
    return [counts[item] for item in items.to_pylist()]
