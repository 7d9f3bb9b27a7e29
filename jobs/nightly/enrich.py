"""Fill the gaps of the shoppers whose histories changed, or of all after a change of bundle or settings."""

import hashlib
import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.bundles import load_bundle
from nightfill.jobs.nightly.sharding import map_shards
from nightfill.jobs.panel import add_nights_panel, nights_panel, nights_products
from nightfill.jobs.steps import step
from nightfill.models.data.gaps import Gaps
from nightfill.models.ranking.ranker import Ranker
from nightfill.storage.scans import differences
from nightfill.storage.schemas import FILLS
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot

log = logging.getLogger(__name__)


@step
def enrich(home: Home, full: bool = False) -> None:
    with home.lake.transaction() as lake:
        night, fills, histories = (
            lake.night,
            ShopperTable(lake, "fills"),
            ShopperTable(lake, "histories").index(),
        )
        if (current := home.registry.load().current) != night.bundle:
            log.warning("Bundle %s waits for the next night, which `nightfill sessionize` begins.", current)
        basis = pc.binary_join_element_wise(histories["revision"], _method(home, night.bundle), " ")
        wanted, held = (
            pa.table({"user_id": histories["user_id"], "basis": basis}),
            fills.index().select(["user_id", "basis"]),
        )
        if not full:
            wanted, held = differences(wanted, held)
        fills_gaps, count = night.bundle and home.settings.enrich.fills_per_gap and len(wanted), 0
        if fills_gaps:
            add_nights_panel(home, lake)
        if len(wanted) or len(held):
            shoppers = histories.filter(pc.field("user_id").isin(wanted["user_id"]))
            part = lake.append(
                "fills", map_shards(home, lake, Filler, shoppers, "Filling gaps") if fills_gaps else []
            )
            count = lake.dataset("fills", [part]).count_rows()
            fills.update(part, wanted, stale=held["user_id"].combine_chunks())
        if len(wanted) or len(held) or not night.outputs:
            lake.commit.night = night.with_outputs("fills")
    outcome = f"{count:,} fills" if night.bundle else "no fills, since there is no bundle yet"
    log.info("Enriched %s shoppers' histories with %s.", f"{len(wanted):,}", outcome)


def _method(home: Home, bundle: str | None) -> str:
    """Stands for all that fills depend on, besides the shopper's history."""
    choices = bundle, home.settings.enrich.model_dump(), sorted(home.settings.input.unsuggestible())
    return hashlib.sha256(repr(choices).encode()).hexdigest()[:16]


class Filler:
    def __init__(self, home: Home, lake: Snapshot) -> None:
        assert lake.night.bundle
        self.histories, self.settings, self.version = (
            ShopperTable(lake, "histories"),
            home.settings.enrich,
            lake.night.bundle,
        )
        model, panel = load_bundle(home, self.version).served, nights_panel(lake)
        self.ranker, self.products = Ranker(model.bind(panel.catalog), panel), nights_products(lake)

    def __call__(self, shard: pa.Table) -> pa.Table:
        history = self.histories.read(shard)
        theirs = self.ranker.panel.others(self.products.of(history))
        gaps = Gaps.between_sessions(theirs, np.arange(len(theirs.user_ids)))
        ranking = self.ranker.for_others(theirs).fill(gaps, self.settings.fills_per_gap)
        gap, rank = np.nonzero((ranking.items >= 0) & (ranking.scores >= self.settings.min_confidence))
        users, products = (
            theirs.user_ids.take(gaps.user[gap]),
            theirs.catalog.ids.take(ranking.items[gap, rank]),
        )
        columns = {
            "user_id": users,
            "item_id": self.products.variants(users, products, history, on_sale=False),
            "gap_start": gaps.first[gap],
            "gap_end": gaps.last[gap],
            "fill_rank": rank + 1,
            "confidence": ranking.scores[gap, rank],
            "model_version": pa.repeat(self.version, len(gap)),
        }
        return pa.table(columns).cast(FILLS)
