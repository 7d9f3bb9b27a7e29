"""Fill the gaps of the shoppers whose histories changed, and interleave the fills with what was observed."""

import logging
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightfill.home import Home
from nightfill.jobs.forgetting import delete_overdue_bundles
from nightfill.jobs.interleave import Interleaver
from nightfill.jobs.model_inputs import load_bundle, tonight, tonights_log
from nightfill.jobs.spread import spread
from nightfill.models.gaps import Gaps
from nightfill.models.ranker import Ranker
from nightfill.steps import step
from nightfill.storage.schemas import ENRICHED, FILLS
from nightfill.storage.shopper_table import ShopperTable

log = logging.getLogger(__name__)


@step
def enrich(home: Home, full: bool = False) -> None:
    tonight(home)
    delete_overdue_bundles(home)
    histories, enriched = ShopperTable(home.lake, "histories"), ShopperTable(home.lake, "enriched")
    version = home.registry.load().current
    filled_with = (
        f"{version} {home.settings.enrich.model_dump_json()} {sorted(home.settings.input.unsuggestible())}"
    )
    wanted = histories.index().select(["user_id", "revision"]).rename_columns(["user_id", "basis"])
    held = enriched.index().select(["user_id", "basis"])
    if not full and filled_with == home.lake.state().filled_with:
        keys = ["user_id", "basis"]
        wanted, held = (
            wanted.join(held, keys, join_type="left anti"),
            held.join(wanted, keys, join_type="left anti"),
        )
    user_ids = wanted["user_id"].combine_chunks()

    fills = [FILLS.empty_table()]
    if version and len(user_ids) and home.settings.enrich.fills_per_gap:
        load_bundle(home, version)  # to refuse a broken one here, not on every executor
        fills += spread(home, partial(Filler, version=version), user_ids, "Filling gaps")
    interleaver, part = Interleaver(pa.concat_tables(fills)), home.lake.new_part("enriched")
    with pq.ParquetWriter(part / "0.parquet", ENRICHED) as writer:
        for observed in histories.batches(user_ids):
            writer.write_table(interleaver.enriched(observed))
    with home.lake.commit() as state:
        if len(wanted) or len(held) or "enriched_index" not in state.parts:
            enriched.replace(state, part, wanted, held["user_id"].combine_chunks())
        state.filled_with, state.filled_version = filled_with, version
    outcome = f"{sum(map(len, fills)):,} fills" if version else "no fills, since there is no bundle yet"
    log.info("Enriched %s shoppers' histories with %s.", f"{len(wanted):,}", outcome)


class Filler:
    def __init__(self, home: Home, version: str) -> None:
        self.log, self.settings, self.version = tonights_log(home), home.settings.enrich, version
        self.ranker = Ranker(load_bundle(home, version).served.bind(self.log.catalog), self.log)

    def __call__(self, user_ids: pa.Array) -> pa.Table:
        gaps = Gaps.between_sessions(
            self.log, pc.index_in(user_ids, self.log.user_ids).drop_null().to_numpy()
        )
        picks = self.ranker.fill(gaps, self.settings.fills_per_gap)
        gap, rank = np.nonzero((picks.items >= 0) & (picks.scores >= self.settings.min_confidence))
        columns = {
            "user_id": self.log.user_ids.take(gaps.user[gap]),
            "item_id": self.log.catalog.ids.take(picks.items[gap, rank]),
            "gap_start": gaps.first[gap],
            "gap_end": gaps.last[gap],
            "fill_rank": rank + 1,
            "confidence": picks.scores[gap, rank],
            "model_version": pa.repeat(self.version, len(gap)),
        }
        return pa.table(columns).cast(FILLS)
