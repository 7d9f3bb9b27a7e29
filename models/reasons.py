"""A short, true reason for each recommendation. Dates are spelled out, so that it stays true."""

import numpy as np

from nightfill.models.arrays import Ints
from nightfill.models.log import PURCHASE, Log, to_date
from nightfill.models.ranker import Picks

VERBS = ("viewed", "put in the cart", "bought")
TITLE_LENGTH = 60
WEEK = 7


class Reasons:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.taken = "bought" if log.predicts_purchases else "picked"
        self.names = [
            shortened(title or item)
            for item, title in zip(log.catalog.ids.to_pylist(), log.catalog.titles.to_pylist(), strict=True)
        ]
        recent = log.target & (log.day > log.last_day - WEEK)
        buyers = np.unique(np.stack([log.item[recent], log.user[recent]]), axis=1)[0]
        self.recent_buyers = np.bincount(buyers, minlength=len(log.catalog))

    def explain(self, users: Ints, picks: Picks) -> list[str]:
        """One for each pick that is an item, row by row."""
        reasons = []
        for user, items, witnesses in zip(users, picks.items.tolist(), picks.witnesses.tolist(), strict=True):
            own = np.arange(*self.log.start[user : user + 2])
            history = self.log.item[own]
            met = set(history.tolist())
            reasons += [
                self._own(own[history == item]) if item in met else self.of_others(item, witness)
                for item, witness in zip(items, witnesses, strict=True)
                if item >= 0
            ]
        return reasons

    def _own(self, entries: Ints) -> str:
        kinds = self.log.kind[entries]
        days = self.log.day[entries[kinds == kinds.max()]]
        verb, last = VERBS[kinds.max()], to_date(days[-1])
        if kinds.max() == PURCHASE and len(days) > 1:
            return f"{verb} on {len(days)} days, last on {last}"
        return f"{verb} on {last}"

    def of_others(self, item: int, witness: int = -1) -> str:
        if witness >= 0:
            return f"{self.taken} by a shopper who also {self.taken} {self.names[witness]}"
        if buyers := self.recent_buyers[item]:
            who = "1 shopper" if buyers == 1 else f"{buyers} shoppers"
            return f"{self.taken} by {who} in the week to {to_date(self.log.last_day)}"
        return (
            "chosen by other shoppers before" if self.log.seen[item] else "in the catalog, with no events yet"
        )


def shortened(title: str) -> str:
    return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"
