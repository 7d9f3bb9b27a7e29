"""Fill the gaps of the shoppers whose histories changed, or of all after a change of bundle or settings."""

import hashlib
import logging

import numpy as np
import pyarrow as pa

from nightfill.home import Home
from nightfill.jobs.bundles import load_bundle
from nightfill.jobs.nightly.sharding import map_shards
from nightfill.jobs.panel import nights_panel, nights_products, update_panel
from nightfill.jobs.steps import step
from nightfill.models.data.arrays import Bools, Ints
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import PURCHASE, Interactions
from nightfill.models.ranking.ranker import Ranker
from nightfill.storage.schemas import IS_FILL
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
        wanted, held = fills.outdated(histories, _method(home, night.bundle), full)
        fills_gaps, count = night.bundle and len(wanted), 0
        if fills_gaps:
            update_panel(home, lake)
        if len(wanted) or len(held):
            part = lake.append(
                "fills", map_shards(home, lake, Filler, wanted, "Filling gaps") if fills_gaps else []
            )
            count = lake.dataset("fills", [part]).count_rows(filter=IS_FILL)
            fills.update(part, wanted, stale=held["user_id"].combine_chunks())
        if len(wanted) or len(held) or not night.outputs:
            lake.commit.night = night.with_outputs("fills")
            lake.commit.share_elsewhere = home.settings.enrich.share_elsewhere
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
        ranker = self.ranker.for_others(theirs)
        facts = {
            "user_id": theirs.user_ids.take(gaps.user),
            "gap_start": gaps.first,
            "gap_end": gaps.last,
            "model_version": pa.repeat(self.version, len(gaps)),
            "chance_elsewhere": ranker.chance_elsewhere(gaps, self.settings.share_elsewhere),
        }
        rows = pa.table(facts | {"gap": pa.arange(0, len(gaps))})
        if not self.settings.fills_per_gap:
            return rows
        rows = rows.join(self._fills(ranker, gaps, history), "gap", join_type="left outer")
        return rows.sort_by([("gap", "ascending"), ("fill_rank", "ascending")])

    def _fills(self, ranker: Ranker, gaps: Gaps, history: pa.Table) -> pa.Table:
        theirs, ranking = ranker.data, ranker.fill(gaps, self.settings.fills_per_gap)
        gap, rank = np.nonzero((ranking.items >= 0) & (ranking.scores >= self.settings.min_confidence))
        users, items = gaps.user[gap], ranking.items[gap, rank]
        ids = theirs.user_ids.take(users), theirs.catalog.ids.take(items)
        columns = {
            "gap": gap,
            "item_id": self.products.variants(*ids, history, on_sale=False),
            "fill_rank": rank + 1,
            "confidence": ranking.scores[gap, rank],
            "bought_here": _have_bought(theirs, users, items),
        }
        return pa.table(columns)


def _have_bought(data: Interactions, users: Ints, items: Ints) -> Bools:
    bought, stride = data.kind == PURCHASE, np.int64(len(data.catalog))
    return np.isin(users * stride + items, data.user[bought] * stride + data.item[bought])
