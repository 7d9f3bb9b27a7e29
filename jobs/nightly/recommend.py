"""Make every list afresh, since trends move."""

import logging

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.holdout.assignment import assign
from nightfill.jobs.holdout.offers import record_offers
from nightfill.jobs.holdout.result import measure
from nightfill.jobs.lists.items import item_list_rows, trending_rows
from nightfill.jobs.lists.rules import warn_of_empty_rules
from nightfill.jobs.lists.shoppers import Recommender
from nightfill.jobs.monitoring.hit_tracking import track_hits
from nightfill.jobs.nightly.enriched import enriched_index
from nightfill.jobs.nightly.sharding import map_shards
from nightfill.jobs.panel import update_panel, update_recent_panel
from nightfill.jobs.steps import step
from nightfill.models.data.interactions import to_date
from nightfill.storage.scans import distinct
from nightfill.storage.schemas import IS_OBSERVED
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot

log = logging.getLogger(__name__)


@step
def recommend(home: Home) -> None:
    with home.lake.transaction() as lake:
        night = lake.night.require("fills")
        update_panel(home, lake)
        update_recent_panel(home, lake)
        recommender = Recommender(home, lake)
        warn_of_empty_rules(recommender.offers)
        track_hits(home, lake, recommender.lists.panel)
        # Executors each prepare their own.
        prepared = Recommender if home.settings.spark.master else lambda *_: recommender
        shoppers = _active_shoppers(home, lake, recommender.lists.panel.last_day)
        held_out = assign(home, lake, shoppers["user_id"])
        shoppers = shoppers.append_column("held_out", pc.is_in(shoppers["user_id"], held_out))
        lake.replace("recommendations", map_shards(home, lake, prepared, shoppers, "Recommending"))
        lake.replace("item_lists", item_list_rows(recommender, home.settings.recommend.k))
        lake.replace("trending", trending_rows(recommender))
        record_offers(home, lake)
        measure(home, lake)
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
