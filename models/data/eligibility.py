"""What may be suggested. The ranker, the baselines, training and evaluation all ask here."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightfill.models.data.arrays import Bools, Ints
from nightfill.models.data.interactions import Interactions


@dataclass(frozen=True)
class Eligibility:
    items: Bools  # [items]
    repeats: bool  # whether a shopper may get an item that they have taken before
    offers_given_up: bool = True  # or one that they returned or cancelled, and hold none of

    @classmethod
    def for_fills(cls, panel: Interactions) -> Self:
        """An item that is off sale here may still have been bought elsewhere, so fills ignore stock."""
        catalog = panel.catalog
        # Tonight's catalog holds only what was listed or taken, if only by shoppers outside the sample.
        exists = panel.seen | catalog.listed | (panel.share < 1 and catalog.stock is None)
        return cls(exists & catalog.suggestible, panel.has_rebuying)

    @classmethod
    def for_lists(cls, panel: Interactions, repeats: bool = True) -> Self:
        """`repeats` is the shop's setting. If true, they are still barred where hardly anyone rebuys."""
        fills = cls.for_fills(panel)
        return cls(fills.items & panel.catalog.available, fills.repeats and repeats, offers_given_up=False)

    def among(self, allowed: Bools) -> Self:
        return replace(self, items=self.items & allowed)

    def barred(self, data: Interactions, user: int) -> Ints:
        """The items that this shopper may not get, though others may."""
        own, items = slice(*data.start[user : user + 2]), len(data.catalog)
        given_up = data.given_up[
            slice(*np.searchsorted(data.given_up, [int(user) * items, (int(user) + 1) * items]))
        ]
        taken = data.item[own][data.target[own]]
        return np.concatenate(
            [taken[:0] if self.repeats else taken, given_up[:0] if self.offers_given_up else given_up % items]
        )

    def without_given_up(self, data: Interactions, users: Ints, items: Ints) -> Ints:
        """The candidates [users, n], with -1 in place of those."""
        if self.offers_given_up or not len(data.given_up):
            return items
        pairs = users[:, None] * np.int64(len(data.catalog)) + items
        found = data.given_up[np.searchsorted(data.given_up, pairs).clip(max=len(data.given_up) - 1)]
        return np.where(found == pairs, -1, items)
