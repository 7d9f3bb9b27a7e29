"""The lists that name no shopper: the best sellers, and each item's own."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from nightfill.jobs.lists.shoppers import Recommender
from nightfill.models.data.arrays import Ints
from nightfill.models.data.fill_weights import USEFUL_FILLS
from nightfill.models.lists.item_lists import ANCHORS_AT_ONCE, DatedFills, ItemLists
from nightfill.storage.schemas import HISTORIES
from nightfill.storage.shopper_table import ShopperTable


def trending_rows(recommender: Recommender) -> pa.Table:
    """Every product that may be suggested, so that a filter by category still finds some."""
    lists, items = recommender.lists, recommender.lists.baselines["trending"].order
    columns = {
        "rank": np.arange(1, len(items) + 1),
        "item_id": _best_variants(recommender, items),
        "product_id": lists.panel.catalog.ids.take(items),
        "score": lists.baselines["trending"].shares[items],
        "reason": lists.reasons.of_sales(items),
    }
    return pa.table(columns)


def item_list_rows(recommender: Recommender, k: int) -> Iterator[pa.Table]:
    """For what is on sale, and for what has only just sold out, whose page needs an alternative most."""
    catalog = recommender.lists.panel.catalog
    lists = ItemLists(recommender.lists.extractor, _panels_fills(recommender), recommender.lists.stopped)
    anchors = np.flatnonzero(lists.allowed | catalog.suggestible & lists.sold & ~lists.stopped)
    variants = _best_variants(recommender, np.arange(len(catalog)))

    def rows(batch: Ints) -> Iterator[pa.Table]:
        for name, (items, scores) in lists.rank(batch, recommender.corrections.of_item_lists, k).items():
            row, rank = at = np.nonzero(items >= 0)
            columns = {"list": pa.repeat(name, len(row)), "product_id": catalog.ids.take(batch[row])}
            related = {"rank": rank + 1, "related_item_id": variants.take(items[at]), "score": scores[at]}
            yield pa.table(columns | related)

    batches = np.split(anchors, range(ANCHORS_AT_ONCE, len(anchors), ANCHORS_AT_ONCE))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        yield from pool.map(lambda batch: pa.concat_tables(rows(batch)), batches)


def _best_variants(recommender: Recommender, items: Ints) -> pa.Array:
    products, nobody = recommender.lists.panel.catalog.ids.take(items), pa.nulls(len(items), pa.string())
    return recommender.products.variants(nobody, products, HISTORIES.empty_table(), on_sale=True)


def _panels_fills(recommender: Recommender) -> DatedFills:
    panel, table = recommender.lists.panel, ShopperTable(recommender.lake, "fills")
    shoppers = table.index().filter(pc.field("user_id").isin(panel.user_ids))
    fills = table.read(shoppers, ["user_id", "item_id", "gap_end"], pc.field("fill_rank") <= USEFUL_FILLS)
    numbered = {
        "user": pc.index_in(fills["user_id"], panel.user_ids),
        "item": pc.index_in(recommender.products.of(fills)["item_id"], panel.catalog.ids),
        "day": pc.min_element_wise(fills["gap_end"].cast(pa.int32()), panel.last_day),
    }
    rows = pa.table(numbered).drop_null().sort_by([(name, "ascending") for name in numbered])
    return DatedFills(*(column.to_numpy() for column in rows.columns))
