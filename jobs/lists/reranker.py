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
        products = nights_products(lake)
        panel, items = panel_of_night(home, lake, products), products.items
        model = load_bundle(home, version).served.bind(panel.catalog)
        self.ranker = Ranker(model, panel, home.settings.recommend.repeats == "auto")
        # Arrow would hash the whole catalog anew for each request.
        numbers = pc.index_in(items["product_id"], panel.catalog.ids).to_pylist()
        ids = items["product_id"].to_pylist() + items["item_id"].to_pylist()
        self.numbers: dict[object, int] = dict(zip(ids, 2 * numbers, strict=True))
        if len(panel):  # so that no visitor waits for what the first call sets up
            self.ranker.score(int(panel.user[0]), panel.item[:1])

    def scores(
        self, user_id: str, history: Mapping[str, Sequence[object]], items: Sequence[str]
    ) -> list[float]:
        """`history` has the columns of HISTORY, oldest first. An unknown item scores zero."""
        taken, scores = pa.array(map(self.numbers.get, history["item_id"]), pa.int32()), np.zeros(len(items))
        events = pa.table(history, HISTORY).append_column("item", taken)
        events = events.append_column("user_id", pa.repeat(user_id, len(events)))
        theirs = self.ranker.panel.others(events.append_column("position", pa.arange(0, len(events))))
        asked = np.array([self.numbers.get(item, -1) for item in items], int)
        if len(theirs) and (known := asked >= 0).any():
            scores[known] = self.ranker.for_others(theirs).score(0, asked[known])
        return list(scores.tolist())
