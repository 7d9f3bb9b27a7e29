"""Counts from past sessions: which items go with which, and what is popular. They name no shopper."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nightfill.models.cart.sessions import Sessions
from nightfill.models.data.arrays import Floats, Ints, offsets, spans

# The kinds of link from a clicked item to another, the most telling first.
KINDS = range(7)
CARTED_NEXT, CARTED_LATER, CARTED_NEARBY, CARTED_IN_SESSION, CLICKED_NEARBY, DESCRIBED_ALIKE, TWO_STEPS = (
    KINDS
)
HALF_LIFE, LONG_HALF_LIFE = 60, 400
POPULARITY_HALF_LIVES = (3, 14, 90)
TRENDING = 3  # the column of `popularity` with the carts of the middle half-life
COMMON_WORD_ITEMS = 300
BLOCK = 1024


class Links(NamedTuple):
    """Row `item * len(KINDS) + kind` has the entries start[row]:start[row + 1]."""

    start: Ints
    target: Ints
    strength: Floats


@dataclass(frozen=True)
class ItemGraph:
    links: Links
    popularity: Floats  # [items, clicks and carts for each half-life], as shares of all
    recent_carts: Ints  # in the last seven days

    @classmethod
    def of(cls, sessions: Sessions) -> Self:
        kinds = sparse.vstack(_links(sessions), "csr")
        links = kinds[np.arange(kinds.shape[0]).reshape(len(KINDS), -1).T.ravel()]
        counts = np.stack([c for days in POPULARITY_HALF_LIVES for c in sessions.counts(days)], 1)
        recent = sessions.carted & (sessions.day > sessions.last_day - 7)
        return cls(
            Links(links.indptr, links.indices, links.data),
            (counts / counts.sum(0)).astype("f"),
            np.bincount(sessions.item[recent], minlength=len(sessions.items)),
        )

    def linked(self, items: Ints) -> tuple[Ints, Ints, Ints, Floats]:
        """Every link from these items: its source's place among them, its kind, target and strength."""
        rows = (items[:, None] * len(KINDS) + KINDS).ravel()
        link, row = spans(self.links.start[rows], self.links.start[rows + 1])
        source, kind = np.divmod(row, len(KINDS))
        return source, kind, self.links.target[link], self.links.strength[link]


def _links(sessions: Sessions) -> list[sparse.csr_array]:
    """For each kind, [items, items]."""
    fresh, lasting = sessions.freshness(HALF_LIFE), sessions.freshness(LONG_HALF_LIFE)
    every, carted = np.ones(len(sessions)), sessions.carted * 1.0

    def per(weight: Floats, power: float, prior: float = 2) -> sparse.dia_array:
        return sparse.diags_array((np.bincount(sessions.item, weight, len(sessions.items)) + prior) ** -power)

    next_ = _steps(sessions, lasting, carted, {1: 1, 2: 0.2})
    later = _steps(
        sessions, fresh / sessions.carts_to_come.clip(min=1), carted, dict.fromkeys(range(1, 11), 1)
    )
    nearby = _steps(sessions, fresh, carted, {step: 1 / (abs(step) + 1) for step in range(-8, 9) if step})
    beside = _steps(sessions, lasting, every, {step: 1 / abs(step) for step in range(-5, 6) if step})
    clicked_nearby = strongest(per(lasting, 0.5), beside @ per(lasting, 0.5), 48)
    diluted = fresh / np.bincount(sessions.session)[sessions.session]  # a long session says less of any pair
    clicks, carts = incidence(sessions, diluted), incidence(sessions, carted)
    words = _rare_words(sessions.words)
    return [
        strongest(per(lasting, 1), next_, 24),
        strongest(per(fresh, 1), later, 48),
        strongest(per(fresh, 1), nearby, 64),
        strongest(per(diluted, 0.5, 0.2) @ clicks.T, carts @ per(diluted * carted, 0.5, 0.2), 96),
        clicked_nearby,
        strongest(words, words.T, 24),
        strongest(clicked_nearby, clicked_nearby, 48),
    ]


def incidence(sessions: Sessions, weight: Floats) -> sparse.csr_array:
    """[sessions, items]. An item that a session has several times counts once."""
    kept = np.flatnonzero(weight)
    kept = kept[np.unique(sessions.session[kept] * len(sessions.items) + sessions.item[kept], True)[1]]
    shape = (sessions.session[-1] + 1, len(sessions.items))
    return sparse.csr_array((weight[kept], (sessions.session[kept], sessions.item[kept])), shape)


def _steps(sessions: Sessions, sources: Floats, targets: Floats, steps: dict[int, float]) -> sparse.csr_array:
    """[items, items]: the pairs of clicks that lie so many steps apart, with the weights of both ends."""
    total = sparse.csr_array((len(sessions.items),) * 2)
    for step, share in steps.items():
        target = np.flatnonzero(targets)
        target = target[(target >= step) & (target < len(sessions) + step)]
        target = target[sessions.session[target] == sessions.session[target - step]]
        pairs = (sessions.item[target - step], sessions.item[target])
        total += sparse.csr_array((share * sources[target - step] * targets[target], pairs), total.shape)
    return total


def _rare_words(words: Ints) -> sparse.csr_array:
    """[items, words] as unit TF-IDF vectors, without the words that would link an item to too many."""
    item, slot = np.nonzero(words)
    _, word, holders = np.unique(words[item, slot], return_inverse=True, return_counts=True)
    weight = np.log1p(len(words) / holders)[word]
    weight = weight / np.sqrt(np.bincount(item, weight**2))[item]
    rare = holders[word] <= COMMON_WORD_ITEMS
    return sparse.csr_array((weight[rare], (item[rare], word[rare])), (len(words), len(holders)))


def strongest(left: sparse.sparray, right: sparse.sparray, count: int) -> sparse.csr_array:
    """The largest entries in each row of the product, which is never held whole."""
    left, right, blocks = left.tocsr(), right.tocsr(), []
    for first in range(0, left.shape[0], BLOCK):
        block = left[first : first + BLOCK] @ right
        sizes, keep = np.diff(block.indptr), np.ones(block.nnz, bool)
        for row in np.flatnonzero(sizes > count):
            start, stop = block.indptr[row : row + 2]
            keep[start + np.argpartition(block.data[start:stop], -count)[:-count]] = False
        kept = (block.data[keep].astype("f"), block.indices[keep], offsets(sizes.clip(max=count)).astype("i"))
        blocks.append(sparse.csr_array(kept, block.shape))
    return sparse.vstack(blocks, "csr")
