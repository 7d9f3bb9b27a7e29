"""A short, true reason for each recommendation. Dates are spelled out, so that it stays true."""

import numpy as np

from nightfill.models.data.arrays import Ints, changes
from nightfill.models.data.catalog import shortened
from nightfill.models.data.interactions import PURCHASE, Interactions, to_date
from nightfill.models.ranking.ranker import Ranking

VERBS = ("viewed", "put in the cart", "bought")
WEEK = 7


class Reasons:
    """The shopper's own record with the item, else a like-minded buyer's, else the item's sales."""

    def __init__(self, panel: Interactions) -> None:
        self.panel, catalog = panel, panel.catalog
        self.taken = "bought" if panel.predicts_purchases else "picked"
        self.names = [
            shortened(title or item)
            for item, title in zip(catalog.ids.to_pylist(), catalog.titles.to_pylist(), strict=True)
        ]
        recent = panel.target & (panel.day > panel.last_day - WEEK)
        pairs = np.sort(panel.user[recent].astype(np.int64) * len(catalog) + panel.item[recent])
        self.recent_buyers = np.bincount(pairs[changes(pairs)] % len(catalog), minlength=len(catalog))

    def explain(self, data: Interactions, users: Ints, ranking: Ranking) -> list[str]:
        """One for each pick that is an item, row by row."""
        reasons = []
        rows = zip(users, ranking.items.tolist(), ranking.reason_items.tolist(), strict=True)
        for user, items, reason_items in rows:
            own = np.arange(*data.start[user : user + 2])
            history = data.item[own]
            met = set(history.tolist())
            reasons += [
                _own(data, own[history == item]) if item in met else self.of_others(item, reason_item)
                for item, reason_item in zip(items, reason_items, strict=True)
                if item >= 0
            ]
        return reasons

    def of_others(self, item: int, reason_item: int = -1) -> str:
        if reason_item >= 0:
            return f"{self.taken} by a shopper who also {self.taken} {self.names[reason_item]}"
        if buyers := self.recent_buyers[item]:
            who = "1 shopper" if buyers == 1 else f"{buyers} shoppers"
            who = who if self.panel.share == 1 else f"at least {who}"
            return f"{self.taken} by {who} in the week to {to_date(self.panel.last_day)}"
        if self.panel.seen[item]:
            return "chosen by other shoppers before"
        return "in the catalog, with no events yet" if self.panel.share == 1 else "new or rarely chosen"


def _own(data: Interactions, entries: Ints) -> str:
    kinds = data.kind[entries]
    days = data.day[entries[kinds == kinds.max()]]
    verb, last = VERBS[kinds.max()], to_date(days[-1])
    if kinds.max() == PURCHASE and len(days) > 1:
        return f"{verb} on {len(days)} days, last on {last}"
    return f"{verb} on {last}"
