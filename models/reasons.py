"""A short, true reason for each recommendation. Dates are spelled out, so that it stays true."""

import numpy as np

from nightfill.models.arrays import Ints, changes
from nightfill.models.catalog import shortened
from nightfill.models.log import PURCHASE, Log, to_date
from nightfill.models.ranker import Picks

VERBS = ("viewed", "put in the cart", "bought")
WEEK = 7


class Reasons:
    def __init__(self, panel: Log) -> None:
        self.panel, catalog = panel, panel.catalog
        self.taken = "bought" if panel.predicts_purchases else "picked"
        self.names = [
            shortened(title or item)
            for item, title in zip(catalog.ids.to_pylist(), catalog.titles.to_pylist(), strict=True)
        ]
        recent = panel.target & (panel.day > panel.last_day - WEEK)
        pairs = np.sort(panel.user[recent].astype(np.int64) * len(catalog) + panel.item[recent])
        self.recent_buyers = np.bincount(pairs[changes(pairs)] % len(catalog), minlength=len(catalog))

    def explain(self, log: Log, users: Ints, picks: Picks) -> list[str]:
        """One for each pick that is an item, row by row."""
        reasons = []
        for user, items, witnesses in zip(users, picks.items.tolist(), picks.witnesses.tolist(), strict=True):
            own = np.arange(*log.start[user : user + 2])
            history = log.item[own]
            met = set(history.tolist())
            reasons += [
                _own(log, own[history == item]) if item in met else self.of_others(item, witness)
                for item, witness in zip(items, witnesses, strict=True)
                if item >= 0
            ]
        return reasons

    def of_others(self, item: int, witness: int = -1) -> str:
        if witness >= 0:
            return f"{self.taken} by a shopper who also {self.taken} {self.names[witness]}"
        if buyers := self.recent_buyers[item]:
            who = "1 shopper" if buyers == 1 else f"{buyers} shoppers"
            who = who if self.panel.share == 1 else f"at least {who}"
            return f"{self.taken} by {who} in the week to {to_date(self.panel.last_day)}"
        if self.panel.seen[item]:
            return "chosen by other shoppers before"
        return "in the catalog, with no events yet" if self.panel.share == 1 else "new or rarely chosen"


def _own(log: Log, entries: Ints) -> str:
    kinds = log.kind[entries]
    days = log.day[entries[kinds == kinds.max()]]
    verb, last = VERBS[kinds.max()], to_date(days[-1])
    if kinds.max() == PURCHASE and len(days) > 1:
        return f"{verb} on {len(days)} days, last on {last}"
    return f"{verb} on {last}"
