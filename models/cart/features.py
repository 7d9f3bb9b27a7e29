"""The candidates for one session, and all that is known of each."""

from typing import NamedTuple

import numpy as np

from nightfill.models.cart.graph import KINDS, POPULARITY_HALF_LIVES, ItemGraph
from nightfill.models.data.arrays import Floats, Ints

CANDIDATES = 160
SOURCES = 40  # the latest distinct items, whose links are followed
OWN, NETWORK_BEST = 30, 25  # the latest items and the network's best, which are always candidates
DECAYS = np.array([0.0, 0.6, 0.95])  # of a source's vote, for each later item
# The features, in the order of `candidates`' columns.
NAMES = [
    *(f"link_{kind}_{vote}" for vote in (*DECAYS, "count") for kind in KINDS),
    *(f"{count}_{days}" for days in POPULARITY_HALF_LIVES for count in ("clicks", "carts")),
    *("own", "own_views", "own_since", "is_last", "is_first", "session_length", "network", "in_network"),
]


class Candidates(NamedTuple):
    item: Ints
    features: Floats  # [candidates, FEATURES]


def candidates(graph: ItemGraph, viewed: Ints, log_chances: Floats, count: int = CANDIDATES) -> Candidates:
    """`viewed` may hold numbers past the graph's, for items that it has never seen."""
    known = len(graph.popularity)
    own, since, views = np.unique(viewed[::-1], return_index=True, return_counts=True)
    latest = own[np.argsort(since)]
    age = np.flatnonzero(latest[:SOURCES] < known)
    source, kind, target, strength = graph.linked(latest[age])

    best = np.argpartition(-log_chances, min(NETWORK_BEST, len(log_chances) - 1))[:NETWORK_BEST]
    certain = np.concatenate([latest[:OWN], best])
    pool = np.concatenate([target, certain, np.arange(min(count, known))])
    item, slot = np.unique(pool, return_inverse=True)
    cell = kind * len(item) + slot[: len(target)]
    weights = DECAYS[:, None] ** np.arange(min(len(latest), SOURCES))
    weights = (weights / weights.sum(1, keepdims=True))[:, age]
    shares = [*(strength * weight[source] for weight in weights), np.full(len(cell), 1 / SOURCES)]
    votes = [np.bincount(cell, share, len(KINDS) * len(item)) for share in shares]
    tally = np.reshape(votes, (-1, len(item)))

    priority = (tally / tally.max(1, keepdims=True).clip(min=1e-12))[: -len(KINDS)].sum(0)
    priority[slot[len(target) :][: len(certain)]] = np.inf
    chosen = np.argsort(-priority, kind="stable")[:count]  # ties go to the more popular
    item = item[chosen]

    place = np.searchsorted(own, item).clip(max=len(own) - 1)
    is_own, is_known, is_output = own[place] == item, item < known, item < len(log_chances)
    columns = [
        *np.log(tally[:, chosen] + 1e-3),
        *np.log(graph.popularity[item * is_known].T * is_known * known + 0.05),
        is_own,
        is_own * np.log(views[place]),
        is_own * np.log1p(since[place]),
        item == viewed[-1],
        item == viewed[0],
        np.full(len(item), np.log(len(viewed))),
        np.where(is_output, log_chances[item * is_output], -np.inf).clip(min=-np.log(100 * len(log_chances))),
        is_output,
    ]
    return Candidates(item, np.array(columns, np.float32).T)
