"""Fill the gaps of the shoppers whose histories changed, and interleave the fills with what was observed."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightfill.home import Home
from nightfill.jobs.ranking.bundles import load_bundle
from nightfill.jobs.ranking.interleave import interleave
from nightfill.jobs.ranking.panels import described, tonight, tonights_panel
from nightfill.jobs.ranking.spread import spread
from nightfill.jobs.weekly.forgetting import delete_overdue_bundles
from nightfill.models.data.gaps import Gaps
from nightfill.models.ranking.ranker import Ranker
from nightfill.steps import step
from nightfill.storage.scans import differences
from nightfill.storage.schemas import ENRICHED, FILLS, HISTORIES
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
        wanted, held = differences(wanted, held)
    shoppers = histories.index().filter(pc.field("user_id").isin(wanted["user_id"].combine_chunks()))
    fills, part = 0, home.lake.new_part("enriched")
    with pq.ParquetWriter(part / "0.parquet", ENRICHED) as writer:
        for rows in spread(home, Filler, version, shoppers, "Filling gaps"):
            writer.write_table(rows)
            fills += pc.count(rows["fill_rank"]).as_py()
    with home.lake.commit() as state:
        if len(wanted) or len(held) or "enriched_index" not in state.parts:
            enriched.replace(state, part, wanted, held["user_id"].combine_chunks())
        state.filled_with, state.filled_version = filled_with, version
    outcome = f"{fills:,} fills" if version else "no fills, since there is no bundle yet"
    log.info("Enriched %s shoppers' histories with %s.", f"{len(wanted):,}", outcome)


class Filler:
    def __init__(self, home: Home, version: str | None) -> None:
        self.histories, self.settings = ShopperTable(home.lake, "histories"), home.settings.enrich
        self.version = version if self.settings.fills_per_gap else None
        if self.version:
            model, panel = load_bundle(home, self.version).served, tonights_panel(home)
            self.ranker = Ranker(model.bind(panel.catalog), panel)

    def __call__(self, shard: pa.Table) -> pa.Table:
        observed = pa.Table.from_batches(self.histories.scan(shard), HISTORIES)
        return interleave(observed, self._fills(observed) if self.version else FILLS.empty_table())

    def _fills(self, observed: pa.Table) -> pa.Table:
        panel = self.ranker.panel
        theirs = panel.others(observed.filter(described(panel.catalog)))
        gaps = Gaps.between_sessions(theirs, np.arange(len(theirs.user_ids)))
        picks = self.ranker.for_others(theirs).fill(gaps, self.settings.fills_per_gap)
        gap, rank = np.nonzero((picks.items >= 0) & (picks.scores >= self.settings.min_confidence))
        columns = {
            "user_id": theirs.user_ids.take(gaps.user[gap]),
            "item_id": theirs.catalog.ids.take(picks.items[gap, rank]),
            "gap_start": gaps.first[gap],
            "gap_end": gaps.last[gap],
            "fill_rank": rank + 1,
            "confidence": picks.scores[gap, rank],
            "model_version": pa.repeat(self.version, len(gap)),
        }
        return pa.table(columns).cast(FILLS)
