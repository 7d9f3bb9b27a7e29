"""Counts from past sessions: which items go with which, and what is popular. They name no shopper."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nightfill.models.arrays import Floats, Ints, offsets, spans
from nightfill.models.cart.sessions import Sessions

# The kinds of link from a clicked item to another.
CARTED_NEXT, CARTED_NEARBY, CARTED_IN_SESSION, CLICKED_NEARBY, DESCRIBED_ALIKE = KINDS = range(5)
HALF_LIFE = 60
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
class Evidence:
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
    fresh, size = sessions.freshness(HALF_LIFE), len(sessions.items)
    per_click = sparse.diags_array(1 / (np.bincount(sessions.item, fresh, size) + 2))
    carted = sessions.carted * 1.0
    # A long session says less about any two of its items.
    diluted = fresh / np.sqrt(np.bincount(sessions.session))[sessions.session]
    clicks, carts = incidence(sessions, diluted), incidence(sessions, carted)
    clicked, carted_total = (np.bincount(sessions.item, diluted * of, size) for of in (1, carted))
    words = _rare_words(sessions.words)
    nearby = {step: 1 / (abs(step) + 1) for step in range(-8, 9) if step}
    return [
        strongest(per_click, _steps(sessions, fresh * carted, {1: 1, 2: 0.3, 3: 0.15}), 24),
        strongest(per_click, _steps(sessions, fresh * carted, nearby), 64),
        strongest(
            sparse.diags_array((clicked + 0.5) ** -0.5) @ clicks.T,
            carts @ sparse.diags_array((carted_total + 0.5) ** -0.5),
            64,
        ),
        strongest(per_click, _steps(sessions, fresh, {-2: 0.5, -1: 1, 1: 1, 2: 0.5}), 24),
        strongest(words, words.T, 24),
    ]


def incidence(sessions: Sessions, weight: Floats) -> sparse.csr_array:
    """[sessions, items]. An item that a session has several times counts once."""
    kept = np.flatnonzero(weight)
    kept = kept[np.unique(sessions.session[kept] * len(sessions.items) + sessions.item[kept], True)[1]]
    shape = (sessions.session[-1] + 1, len(sessions.items))
    return sparse.csr_array((weight[kept], (sessions.session[kept], sessions.item[kept])), shape)


def _steps(sessions: Sessions, weight: Floats, steps: dict[int, float]) -> sparse.csr_array:
    """[items, items]: the weight of the clicks that lie so many steps from a click on the row's item."""
    total = sparse.csr_array((len(sessions.items),) * 2)
    for step, share in steps.items():
        target = np.flatnonzero(weight)
        target = target[(target >= step) & (target < len(sessions) + step)]
        target = target[sessions.session[target] == sessions.session[target - step]]
        pairs = (sessions.item[target - step], sessions.item[target])
        total += sparse.csr_array((share * weight[target], pairs), total.shape)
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
