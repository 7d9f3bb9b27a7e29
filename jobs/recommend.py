"""Make every shopper's list afresh, since trends move."""

import logging
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.hits import track_hits
from nightfill.jobs.ranking.bundles import load_bundle
from nightfill.jobs.ranking.panels import described, tonight, tonights_panel
from nightfill.jobs.ranking.spread import spread
from nightfill.jobs.ranking.trending import trending_items
from nightfill.models.data.gaps import Fills
from nightfill.models.data.interactions import Interactions, to_date
from nightfill.models.ranking.baselines import Trending
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.reasons import Reasons
from nightfill.steps import step
from nightfill.storage.scans import distinct_shoppers
from nightfill.storage.schemas import ENRICHED, RECOMMENDATIONS
from nightfill.storage.shopper_table import ShopperTable

log = logging.getLogger(__name__)


@step
def recommend(home: Home) -> None:
    """With the bundle that made the fills, even if another has been promoted since."""
    day, night = tonight(home), home.lake.state()
    if night.filled_with is None:
        raise NightfillError("The histories have not been enriched. Run `nightfill enrich` first.")
    version = night.filled_version
    track_hits(home)
    panel = tonights_panel(home)
    # Executors read the panel for themselves.
    lister = partial(Lister, panel=None if home.settings.spark.master else panel)
    shoppers, part = _active_shoppers(home, panel.last_day), home.lake.new_part("recommendations")
    with pq.ParquetWriter(part / "0.parquet", RECOMMENDATIONS) as writer:
        for lists in spread(home, lister, version, shoppers, "Recommending"):
            writer.write_table(lists)
    with home.lake.commit() as state:
        state.replace(part)
        state.replace(home.lake.write_part("trending", trending_items(panel)))
        state.listed_from, state.listed_day, state.listed_version = (
            state.parts["enriched_index"],
            day,
            version,
        )
    source = f"bundle {version}" if version else "trending items, since there is no bundle yet"
    log.info("Made %s shoppers' lists from %s.", f"{len(shoppers):,}", source)


def _active_shoppers(home: Home, last_day: int) -> pa.Table:
    enriched, days = ShopperTable(home.lake, "enriched"), home.settings.recommend.active_days
    if not days:
        return enriched.index()
    recent = enriched.batches(None, ["user_id"], pc.field("day") > to_date(max(0, last_day - days)))
    return enriched.index().filter(pc.field("user_id").isin(distinct_shoppers(recent)))


class Lister:
    def __init__(self, home: Home, version: str | None, panel: Interactions | None) -> None:
        self.panel = tonights_panel(home) if panel is None else panel
        self.enriched, self.day, self.version = ShopperTable(home.lake, "enriched"), tonight(home), version
        self.k, repeats = home.settings.recommend.k, home.settings.recommend.repeats == "auto"
        self.reasons = Reasons(self.panel)
        if version:
            model = load_bundle(home, version).served.bind(self.panel.catalog)
            self.ranker = Ranker(model, self.panel, repeats)
        else:
            self.trending = Trending(self.panel, repeats)

    def __call__(self, shard: pa.Table) -> pa.Table:
        rows = pa.Table.from_batches(self.enriched.scan(shard), ENRICHED)
        theirs = self.panel.others(
            rows.filter((pc.field("origin") == "observed") & described(self.panel.catalog))
        )
        users = np.arange(len(theirs.user_ids))
        if self.version:
            fills = _readable_fills(rows, theirs, self.ranker.model.reads_fills_from)
            picks = self.ranker.for_others(theirs).recommend(users, self.k, fills)
        else:
            picks = self.trending.recommend(theirs, users, self.k)
        row, rank = np.nonzero(picks.items >= 0)
        columns = {
            "user_id": theirs.user_ids.take(row),
            "rank": rank + 1,
            "item_id": theirs.catalog.ids.take(picks.items[row, rank]),
            "score": picks.scores[row, rank],
            "source": pa.repeat("model" if self.version else "trending", len(row)),
            "reason": self.reasons.explain(theirs, users, picks),
            "model_version": pa.repeat(self.version, len(row)),
            "day": pa.repeat(self.day, len(row)),
        }
        return pa.table(columns).cast(RECOMMENDATIONS)


def _readable_fills(enriched: pa.Table, theirs: Interactions, threshold: float | None) -> Fills:
    """Each gap's top fill, where it is confident enough for SASRec to read."""
    read = (pc.field("fill_rank") == 1) & (
        pc.field("confidence") >= (np.inf if threshold is None else threshold)
    )
    return Fills.from_table(enriched.filter(read), theirs)
