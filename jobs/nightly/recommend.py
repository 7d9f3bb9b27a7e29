"""Make every shopper's list afresh, since trends move."""

import logging
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.bundles import load_bundle
from nightfill.jobs.monitoring.hits import track_hits
from nightfill.jobs.nightly.enriched import enriched_index, history_and_fills
from nightfill.jobs.nightly.sharding import map_shards
from nightfill.jobs.panel import add_nights_panel, nights_panel, nights_products
from nightfill.jobs.products import Products
from nightfill.jobs.steps import step
from nightfill.models.data.gaps import Fills
from nightfill.models.data.interactions import Interactions, to_date
from nightfill.models.ranking.baselines import BASELINES, Trending
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.reasons import Reasons
from nightfill.storage.scans import distinct
from nightfill.storage.schemas import HISTORIES, IS_OBSERVED, RECOMMENDATIONS
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot

log = logging.getLogger(__name__)


@step
def recommend(home: Home) -> None:
    with home.lake.transaction() as lake:
        night = lake.night.require("fills")
        track_hits(home, lake)
        add_nights_panel(home, lake)
        panel = nights_panel(lake)
        # Executors read the panel for themselves.
        recommender = partial(Recommender, panel=None if home.settings.spark.master else panel)
        shoppers = _active_shoppers(home, lake, panel.last_day)
        lake.replace("recommendations", map_shards(home, lake, recommender, shoppers, "Recommending"))
        lake.replace("trending", _trending_items(panel, nights_products(lake)))
        lake.drop("panel")
        lake.commit.night = lake.commit.listed = night.with_outputs("fills", "lists")
    source = (
        f"bundle {night.bundle}"
        if night.bundle
        else f"the baseline {night.baseline}, since there is no bundle"
    )
    log.info("Made %s shoppers' lists from %s.", f"{len(shoppers):,}", source)


def _active_shoppers(home: Home, lake: Snapshot, last_day: int) -> pa.Table:
    if not (days := home.settings.recommend.active_days):
        return enriched_index(lake)
    recent = ShopperTable(lake, "histories").scan(
        None, ["user_id"], IS_OBSERVED & (pc.field("day") > to_date(max(0, last_day - days)))
    )
    return enriched_index(lake).filter(pc.field("user_id").isin(distinct(recent)))


def _trending_items(panel: Interactions, products: Products) -> pa.Table:
    """Every product that may be suggested, so that a filter by category still finds some."""
    trending, reasons = Trending(panel), Reasons(panel)
    items = trending.order
    ids, nobody = panel.catalog.ids.take(items), pa.nulls(len(items), pa.string())
    columns = {
        "rank": np.arange(1, len(items) + 1),
        "item_id": products.variants(nobody, ids, HISTORIES.empty_table(), on_sale=True),
        "product_id": ids,
        "score": trending.shares[items],
        "reason": pa.array([reasons.of_others(item) for item in items.tolist()], pa.string()),
    }
    return pa.table(columns)


class Recommender:
    def __init__(self, home: Home, lake: Snapshot, panel: Interactions | None) -> None:
        self.lake, self.night, self.settings = lake, lake.night, home.settings.recommend
        self.panel = nights_panel(lake) if panel is None else panel
        self.products = nights_products(lake)
        self.reasons, repeats = Reasons(self.panel), self.settings.repeats == "auto"
        if self.night.bundle:
            model = load_bundle(home, self.night.bundle).served.bind(self.panel.catalog)
            self.ranker = Ranker(model, self.panel, repeats)
        else:
            self.baseline = BASELINES[self.night.baseline](self.panel, repeats)

    def __call__(self, shard: pa.Table) -> pa.Table:
        history, fills = history_and_fills(self.lake, shard)
        theirs = self.panel.others(self.products.of(history))
        users = np.flatnonzero(np.diff(theirs.start))  # some may have sent everything back
        if self.night.bundle:
            read = _readable_fills(self.products.of(fills), theirs, self.ranker.model.reads_fills_from)
            ranking = self.ranker.for_others(theirs).recommend(users, self.settings.k, read)
        else:
            ranking = self.baseline.recommend(theirs, users, self.settings.k)
        row, rank = np.nonzero(ranking.items >= 0)
        shoppers, products = (
            theirs.user_ids.take(users[row]),
            theirs.catalog.ids.take(ranking.items[row, rank]),
        )
        variants = self.products.variants(shoppers, products, history, on_sale=True)
        offered = np.cumsum(np.asarray(variants.is_valid()))  # so that a product with none leaves no hole
        columns = {
            "user_id": shoppers,
            "rank": offered - np.append(0, offered)[np.searchsorted(row, row)],
            "item_id": variants,
            "score": ranking.scores[row, rank],
            "source": pa.repeat("model" if self.night.bundle else self.night.baseline, len(row)),
            "reason": self.reasons.explain(theirs, users, ranking),
            "model_version": pa.repeat(self.night.bundle, len(row)),
            "day": pa.repeat(self.night.day, len(row)),
        }
        return pa.table(columns).filter(variants.is_valid()).cast(RECOMMENDATIONS)


def _readable_fills(fills: pa.Table, theirs: Interactions, threshold: float | None) -> Fills:
    """Each gap's top fill, where it is confident enough for SASRec to read."""
    is_confident = pc.field("confidence") >= (np.inf if threshold is None else threshold)
    return Fills.from_table(fills.filter((pc.field("fill_rank") == 1) & is_confident), theirs)
