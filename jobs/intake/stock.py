"""What is on sale after each catalog."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightfill.storage.deliveries import Delivery
from nightfill.storage.holdings import Holdings, spans
from nightfill.storage.snapshot import Snapshot

UNLISTED, OFF_SALE, ON_SALE = range(3)
STOCK = pa.schema({"item_id": pa.string(), "day": pa.date32(), "available": pa.bool_()})


class Stock(NamedTuple):
    catalog: Delivery
    levels: NDArray[np.int8]  # for each item
    is_cut_short: bool  # it lost over half of its earlier version's items, and so removed none


def stock_after_each_catalog(lake: Snapshot, items: pa.Array, full: bool | None) -> Iterator[Stock]:
    """A blank changes nothing, and where one file says both, the item is on sale.

    An item also goes off sale when it leaves the last file that listed it. `full` is `input.catalog.full`.
    """
    holdings = Holdings.of(lake, "descriptions")
    rows = lake.dataset("descriptions").to_table(
        ["number", "item_id", "available"], pc.field("day").is_null()
    )
    rows = rows.sort_by("number")
    numbers, item = rows["number"].to_numpy(), pc.index_in(rows["item_id"], items).to_numpy()
    says = pc.if_else(rows["available"], ON_SALE, OFF_SALE).fill_null(UNLISTED).to_numpy()
    stated, listings = np.full(len(items), UNLISTED, np.int8), np.zeros(len(items), np.int32)
    listed_in: dict[str, NDArray[np.int64]] = {}  # by path, as the ranges of its rows
    for catalog in (d for d in lake.deliveries if d.status == "loaded" and d.is_catalog):
        ranges = np.searchsorted(numbers, holdings.held_by([catalog.file_id]).bounds)
        held, path = spans(*ranges), "" if full else catalog.path
        now, before = np.zeros((2, len(items)), bool)
        now[item[held]], before[item[spans(*listed_in.get(path, ranges[:, :0]))]] = True, True
        stated[now & (stated == UNLISTED)] = ON_SALE
        for level in (OFF_SALE, ON_SALE):
            stated[item[held[says[held] == level]]] = level
        is_cut_short = full is None and 2 * np.sum(before & ~now) > np.sum(before)
        if is_cut_short or full is False:
            now, ranges = now | before, np.unique(np.hstack([ranges, listed_in.get(path, ranges)]), axis=1)
        listed_in[path], listings = ranges, listings + now - before
        has_left = (listings == 0) & ((stated != UNLISTED) | bool(full))
        yield Stock(catalog, np.where(has_left, np.int8(OFF_SALE), stated), bool(is_cut_short))


def stock_history(lake: Snapshot, items: pa.Table, full: bool | None) -> pa.Table:
    """A row for each night on which a catalog first listed a product, or changed whether it is on sale."""
    products = pc.dictionary_encode(items["product_id"].combine_chunks())
    before, changes = np.full(len(products.dictionary), UNLISTED), [STOCK.empty_table()]
    for catalog, levels, _ in stock_after_each_catalog(lake, items["item_id"], full):
        if catalog.night:
            best = np.full_like(before, UNLISTED)
            np.maximum.at(best, products.indices.to_numpy(), levels)
            changed, before = np.flatnonzero(best != before), best
            columns = [
                products.dictionary.take(changed),
                pa.repeat(catalog.night, len(changed)),
                best[changed] == ON_SALE,
            ]
            changes.append(pa.table(columns, STOCK))
    latest = (
        pa.concat_tables(changes)
        .group_by(["item_id", "day"], use_threads=False)
        .aggregate([("available", "last")])
    )
    return latest.rename_columns(STOCK.names)
