"""The lists that need no training: the shop's current best sellers."""

import numpy as np

from nightfill.models.arrays import Ints
from nightfill.models.evidence import index
from nightfill.models.log import Log
from nightfill.models.ranker import Picks


class Trending:
    def __init__(self, panel: Log, repeats: bool = True) -> None:
        self.repeats = repeats and panel.has_rebuying
        trend = index.trend(panel, index.sales(panel))
        order = np.argsort(-trend, kind="stable")
        self.order = order[(panel.candidates & panel.catalog.available)[order]]
        self.shares = np.append(trend / max(trend.sum(), 1e-9), np.float32(0))

    def recommend(self, log: Log, users: Ints, k: int) -> Picks:
        items = np.full((len(users), k), -1, np.int32)
        for row, user in enumerate(users):
            own = slice(*log.start[user : user + 2])
            taken = () if self.repeats else log.item[own][log.target[own]]
            best = self.order[: k + len(taken)]
            best = best[~np.isin(best, taken)][:k]
            items[row, : len(best)] = best
        return Picks(items, self.shares[items], np.full_like(items, -1))
