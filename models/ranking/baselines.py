"""The lists that need no training. The best serves while there is no bundle."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.interactions import Interactions
from nightfill.models.features import index
from nightfill.models.ranking.ranker import Ranking


class Trending:
    """The shop's current best sellers. A score is the item's share of recent sales."""

    def __init__(self, panel: Interactions, repeats: bool = True, sales: index.Sales | None = None) -> None:
        """`sales` are the panel's own, if they have been indexed already."""
        self.eligible = Eligibility.for_lists(panel, repeats)
        trend = index.trend(panel, sales or index.sales(panel))
        order = np.argsort(-trend, kind="stable")
        self.order = order[self.eligible.items[order]]
        self.shares = trend / max(float(trend.sum()), 1e-9)

    def among(self, allowed: Bools, repeats: bool = True) -> Self:
        return self._selling(self.order[allowed[self.order]], self.shares, repeats)

    def with_trend(self, order: Ints, shares: Floats) -> Self:
        """As in another night, when only these items were on sale, and sold in this order."""
        of_items = np.zeros_like(self.shares)
        of_items[order] = shares
        return self._selling(order, of_items)

    def _selling(self, order: Ints, shares: Floats, repeats: bool = True) -> Self:
        other, items = copy.copy(self), np.bincount(order, minlength=len(shares)) > 0
        other.order, other.shares = order, shares
        other.eligible = replace(self.eligible, items=items, repeats=self.eligible.repeats and repeats)
        return other

    def recommend(self, data: Interactions, users: Ints, k: int) -> Ranking:
        """For those shoppers of `data`, which may be the panel or others of the same shop."""
        items, scores = np.full((len(users), k), -1, np.int32), np.zeros((len(users), k), np.float32)
        for row, user in enumerate(users):
            own = slice(*data.start[user : user + 2])
            best, shares = self._list(data.item[own][data.target[own]], self.eligible.barred(data, user), k)
            items[row, : len(best)], scores[row, : len(best)] = best, shares
        return Ranking(items, scores, np.full_like(items, -1))

    def _list(self, taken: Ints, barred: Ints, k: int) -> tuple[Ints, Floats]:
        best = self.order[: k + len(barred)]
        best = best[~np.isin(best, barred)][:k]
        return best, self.shares[best]


class MostBought(Trending):
    """The shopper's own items, by the days on which they took each, and then trending ones.

    A score is the item's share of the shopper's purchases, with the trend as one purchase more.
    """

    def _list(self, taken: Ints, barred: Ints, k: int) -> tuple[Ints, Floats]:
        trending, shares = super()._list(taken, barred, k)
        if not self.eligible.repeats:
            return trending, shares
        pool = np.concatenate([trending, taken[self.eligible.items[taken] & ~np.isin(taken, barred)]])
        items, counts = np.unique(pool, return_counts=True)
        counts = counts - np.isin(items, trending) + self.shares[items]
        best = np.argsort(-counts, kind="stable")[:k]
        return items[best], counts[best] / (len(taken) + 1)


BASELINES = {"trending": Trending, "most_bought": MostBought}
