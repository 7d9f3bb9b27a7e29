"""Scores for items that a page has already chosen."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.bundles import load_bundle
from nightfill.jobs.panel import nights_products, panel_of_night
from nightfill.models.ranking.ranker import Ranker

HISTORY = pa.schema({"item_id": pa.string(), "event": pa.string(), "day": pa.int32(), "price": pa.float64()})


class Reranker:
    """The night's ranker, with the whole panel in memory."""

    def __init__(self, home: Home, version: str) -> None:
        lake = home.lake.snapshot()
        panel, self.products = panel_of_night(home, lake), nights_products(lake)
        model = load_bundle(home, version).served.bind(panel.catalog)
        self.ranker = Ranker(model, panel, home.settings.recommend.repeats == "auto")
        if len(panel):  # so that no visitor waits for what the first call sets up
            self.ranker.score(int(panel.user[0]), panel.item[:1])

    def scores(
        self, user_id: str, history: Mapping[str, Sequence[object]], items: Sequence[str]
    ) -> list[float]:
        """`history` has the columns of HISTORY, oldest first. An unknown item scores zero."""
        events, panel, scores = pa.table(history, HISTORY), self.ranker.panel, np.zeros(len(items))
        events = events.append_column("user_id", pa.repeat(user_id, len(events)))
        theirs = panel.others(self.products.of(events.append_column("position", pa.arange(0, len(events)))))
        given = pa.table({"item_id": pa.array(items, pa.string())})
        products = pc.coalesce(self.products.of(given)["item_id"], given["item_id"])
        asked = pc.index_in(products, panel.catalog.ids).fill_null(-1).to_numpy()
        if len(theirs) and (known := asked >= 0).any():
            scores[known] = self.ranker.for_others(theirs).score(0, asked[known])
        return list(scores.tolist())
