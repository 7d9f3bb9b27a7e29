"""Recall and MRR at 5, 10 and 20, and the item-kNN that they are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from nightfill.models.cart.graph import incidence, strongest
from nightfill.models.cart.sessions import Prefix, Sessions
from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.evaluation.metrics import Estimate, estimate

CUT_OFFS = (5, 10, 20)
METRICS = [f"{name}@{k}" for name in ("recall", "mrr") for k in CUT_OFFS]
DEPTH = 100  # enough to fill a list once the viewed items are taken out


class System(Protocol):
    def rank(self, sessions: Sequence[Sequence[str]], k: int) -> list[list[str]]: ...


@dataclass(frozen=True)
class CartScores:
    """One row for each prefix that has an answer. Both measures are means over a prefix's answers."""

    user: Ints
    values: Floats  # [prefixes, METRICS]

    @classmethod
    def of(cls, prefixes: Sequence[Prefix], lists: Sequence[Sequence[str]]) -> Self:
        gains = np.zeros((len(prefixes), max(CUT_OFFS)))
        for row, (prefix, items) in enumerate(zip(prefixes, lists, strict=True)):
            ranks = [rank for rank, item in enumerate(items[: max(CUT_OFFS)]) if item in prefix.answers]
            gains[row, ranks] = 1 / max(1, len(prefix.answers))
        last = np.subtract(CUT_OFFS, 1)
        values = [part.cumsum(1)[:, last] for part in (gains, gains / np.arange(1, max(CUT_OFFS) + 1))]
        asked = np.array([bool(prefix.answers) for prefix in prefixes])
        return cls(np.array([prefix.user for prefix in prefixes])[asked], np.hstack(values)[asked])

    def __len__(self) -> int:
        return len(self.user)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.user, self.values - other.values)

    def estimates(self) -> dict[str, Estimate]:
        return {name: estimate(self.user, self.values[:, column]) for column, name in enumerate(METRICS)}


def score(system: System, prefixes: Sequence[Prefix]) -> dict[str, CartScores]:
    """On all answers, on those already viewed, and on new ones with the viewed items out of the list."""
    lists = system.rank([prefix.viewed for prefix in prefixes], DEPTH)
    seen = [frozenset(prefix.viewed) for prefix in prefixes]
    viewed = [
        prefix._replace(answers=prefix.answers & own) for prefix, own in zip(prefixes, seen, strict=True)
    ]
    new = [prefix._replace(answers=prefix.answers - own) for prefix, own in zip(prefixes, seen, strict=True)]
    unseen = [[item for item in items if item not in own] for items, own in zip(lists, seen, strict=True)]
    return {
        "cart": CartScores.of(prefixes, lists),
        "cart_viewed": CartScores.of(viewed, lists),
        "cart_new": CartScores.of(new, unseen),
    }


class ItemKNN:
    """The carted items whose sessions are most like the last click's, by cosine; then the most carted."""

    SHRINKAGE = 20  # keeps a pair that met once from topping a list

    def __init__(self, sessions: Sessions) -> None:
        self.ids = [item.id for item in sessions.items]
        self.numbers = {name: number for number, name in enumerate(self.ids)}
        held = incidence(sessions, np.ones(len(sessions))), incidence(sessions, sessions.carted * 1.0)
        clicks, carts = (part @ sparse.diags_array((part.sum(0) + self.SHRINKAGE) ** -0.5) for part in held)
        self.similar = strongest(clicks.T, carts, DEPTH)

    def rank(self, sessions: Sequence[Sequence[str]], k: int) -> list[list[str]]:
        return [list(dict.fromkeys(self._nearest(viewed[-1]) + self.ids[:k]))[:k] for viewed in sessions]

    def _nearest(self, name: str) -> list[str]:
        if name not in self.numbers:
            return []
        row = slice(*self.similar.indptr[self.numbers[name] :][:2])
        items = self.similar.indices[row]
        return [self.ids[item] for item in items[np.lexsort((items, -self.similar.data[row]))].tolist()]
