"""The shoppers who are likeliest to buy some items."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.bundles import load_bundle
from nightfill.jobs.lists.rules import conditions
from nightfill.jobs.panel import nights_products, panel_of_night
from nightfill.jobs.steps import prepare
from nightfill.list_settings import Filter
from nightfill.models.data.arrays import Bools
from nightfill.models.data.interactions import Interactions
from nightfill.models.lists.audience import Audience, Campaign, Shoppers
from nightfill.storage.shopper_table import ShopperTable, shards, shoppers_with

EVENTS_AT_ONCE = 500_000


def audience(home: Home, items: Sequence[str], category: str | None, size: int) -> pa.Table:
    """`user_id` and `chance` of buying any of the items or of the category, the likeliest first."""
    prepare(home)
    lake = home.lake.snapshot()
    night, products = lake.night, nights_products(lake)
    wanted = _wanted_products(products.items, items, category)
    panel, model = panel_of_night(home, lake, products), Audience()
    if night.bundle:
        model = load_bundle(home, night.bundle).corrections.audience
    offered = np.asarray(pc.is_in(panel.catalog.ids, wanted))
    campaign, histories = Campaign(Shoppers(panel, panel.last_day), offered), ShopperTable(lake, "histories")
    best = pa.table({"user_id": pa.array([], pa.string()), "chance": pa.array([], pa.float32())})
    for shard in shards(histories.index(), shoppers_with(lake, EVENTS_AT_ONCE)):
        theirs = panel.others(products.of(histories.read(shard))).through(panel.last_day)
        if len(users := np.flatnonzero(_may_be_offered(theirs, offered))):
            chances = model.chances(campaign, Shoppers(theirs, panel.last_day), users).astype("f")
            rows = pa.concat_tables([best, pa.table([theirs.user_ids.take(users), chances], best.schema)])
            best = rows.sort_by([("chance", "descending"), ("user_id", "ascending")])[:size]
    return best


def _wanted_products(known: pa.Table, items: Sequence[str], category: str | None) -> pa.Array:
    if not (items or category):
        raise NightfillError("Name at least one item, or a --category.")
    ids = {*known["item_id"].to_pylist(), *known["product_id"].to_pylist()}
    if unknown := [item for item in items if item.strip() not in ids]:
        raise NightfillError(f"There is no item {unknown[0]!r}. The view `items` lists them.")
    met = conditions(Filter(items=tuple(items) or None, category=(category,) if category else None), known)
    if category and not met[0].any():
        raise NightfillError(f"No item has the category {category!r}. A * in it stands for any text.")
    return pc.unique(known["product_id"].filter(np.any(met, 0)))


def _may_be_offered(data: Interactions, offered: Bools) -> Bools:
    """Not the shoppers who have sent all of it back."""
    user, item = np.divmod(data.given_up, len(data.catalog))
    given_up = np.bincount(user[offered[item]], minlength=len(data.user_ids))
    return np.asarray((np.diff(data.start) > 0) & (given_up < offered.sum()))
