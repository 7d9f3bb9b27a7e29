"""Make every shopper's list afresh, since trends move."""

import logging
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.hits import track_hits
from nightfill.jobs.model_inputs import load_bundle, tonight, tonights_log
from nightfill.jobs.spread import spread
from nightfill.jobs.trending import trending_items
from nightfill.models.gaps import Fills
from nightfill.models.log import Log
from nightfill.models.ranker import Ranker
from nightfill.models.reasons import Reasons
from nightfill.models.trending import Trending
from nightfill.steps import step
from nightfill.storage.schemas import RECOMMENDATIONS
from nightfill.storage.shopper_table import ShopperTable

log = logging.getLogger(__name__)


@step
def recommend(home: Home) -> None:
    """With the bundle that made the fills, even if another has been promoted since."""
    day, night = tonight(home), home.lake.state()
    if night.filled_with is None:
        raise NightfillError("The histories have not been enriched. Run `nightfill enrich` first.")
    version = night.filled_version
    if version:
        load_bundle(home, version)  # to refuse a broken one here, not on every executor
    track_hits(home)
    shop = tonights_log(home)
    # Executors read the log for themselves.
    lister = partial(Lister, version=version, shop=None if home.settings.spark.master else shop)
    user_ids, part = _active_shoppers(home), home.lake.new_part("recommendations")
    with pq.ParquetWriter(part / "0.parquet", RECOMMENDATIONS) as writer:
        for lists in spread(home, lister, user_ids, "Recommending"):
            writer.write_table(lists)
    with home.lake.commit() as state:
        state.replace(part)
        state.replace(home.lake.write_part("trending", trending_items(shop)))
        state.listed_from, state.listed_day, state.listed_version = (
            state.parts["enriched_index"],
            day,
            version,
        )
    source = f"bundle {version}" if version else "trending items, since there is no bundle yet"
    log.info("Made %s shoppers' lists from %s.", f"{len(user_ids):,}", source)


def _active_shoppers(home: Home) -> pa.Array:
    histories, days = ShopperTable(home.lake, "histories"), home.settings.recommend.active_days
    if not days:
        return histories.index()["user_id"].combine_chunks()
    sessions = histories.read(None, ["user_id", "day"], pc.field("session_events").is_valid())
    day = sessions["day"].cast(pa.int32()).to_numpy()
    return sessions["user_id"].filter(day > day.max(initial=0) - days).unique()


class Lister:
    def __init__(self, home: Home, version: str | None, shop: Log | None) -> None:
        self.log = tonights_log(home) if shop is None else shop
        self.day, self.version = tonight(home), version
        self.k, self.reasons = home.settings.recommend.k, Reasons(self.log)
        repeats = home.settings.recommend.repeats == "auto"
        if version:
            model = load_bundle(home, version).served.bind(self.log.catalog)
            fills = _stored_fills(home, self.log, model.reads_fills_from)
            self.rank = partial(Ranker(model, self.log, repeats).recommend, fills=fills)
        else:
            self.rank = partial(Trending(self.log, repeats).recommend)

    def __call__(self, user_ids: pa.Array) -> pa.Table:
        users = pc.index_in(user_ids, self.log.user_ids).drop_null().to_numpy()
        picks = self.rank(users, self.k)
        row, rank = np.nonzero(picks.items >= 0)
        columns = {
            "user_id": self.log.user_ids.take(users[row]),
            "rank": rank + 1,
            "item_id": self.log.catalog.ids.take(picks.items[row, rank]),
            "score": picks.scores[row, rank],
            "source": pa.repeat("model" if self.version else "trending", len(row)),
            "reason": self.reasons.explain(users, picks),
            "model_version": pa.repeat(self.version, len(row)),
            "day": pa.repeat(self.day, len(row)),
        }
        return pa.table(columns).cast(RECOMMENDATIONS)


def _stored_fills(home: Home, shop: Log, threshold: float | None) -> Fills:
    """Each gap's top fill, where it is confident enough for SASRec to read."""
    read = (pc.field("fill_rank") == 1) & (
        pc.field("confidence") >= (np.inf if threshold is None else threshold)
    )
    fills = ShopperTable(home.lake, "enriched").read(None, ["user_id", "item_id", "gap_end"], read)
    return Fills.from_table(fills, shop)
