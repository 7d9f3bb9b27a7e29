"""SASRec reads a history from left to right and predicts what follows."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from nightfill.models.data.arrays import Floats, Ints, changes
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.network import Batch, Network
from nightfill.models.networks.tokens import Tokens, batches_by_length, padded

FILL_SHARE = 0.5  # of the targets across a gap that has fills


class FillTargets(NamedTuple):
    """Some gaps' fills. A gap is known by its shopper and last day, so they hold in any cut of the log."""

    key: Ints
    items: Ints  # [gaps, n]
    cumulative: Floats  # their shares of the gap's confidence

    @classmethod
    def of(cls, gaps: Gaps, items: Ints, confidences: Floats) -> Self:
        cumulative = np.cumsum(confidences * (items >= 0), axis=1)
        return cls(_key(gaps.user, gaps.last), items, cumulative / cumulative[:, -1:].clip(1e-12))

    def draw(self, user: Ints, day: Ints, random: np.random.Generator) -> Ints:
        """A fill from before each of those sessions, or -1."""
        key = _key(user, day)
        gap = np.searchsorted(self.key, key).clip(max=len(self.key) - 1)
        place = (self.cumulative[gap, :-1] < random.random((len(gap), 1))).sum(1)
        return np.where(
            (self.key[gap] == key) & (random.random(len(gap)) < FILL_SHARE), self.items[gap, place], -1
        )


def _key(user: Ints, day: Ints) -> Ints:
    return np.asarray((user.astype(np.int64) << 32) + day)


class SASRec(Network):
    causal = True
    fill_targets: FillTargets | None = None  # only while it trains

    def training_batches(self, data: Interactions, random: np.random.Generator) -> list[Batch]:
        # It trains with no fill as an input: a fill has seen the events after it, so it gives them away.
        tokens = Tokens.for_training(data, self.recipe, random)
        followed = ~np.roll(changes(tokens.user), -1)
        roles = tokens.roles(self.recipe)[followed]
        item, target = tokens.item, tokens.target
        if self.fill_targets:
            fill = self.fill_targets.draw(tokens.user, data.day[tokens.entry], random)
            drawn = changes(tokens.session) & np.append(data.seen, False)[fill]
            item, target = np.where(drawn, fill, item), target | drawn
        next_item, next_is_target = np.roll(item, -1)[followed], np.roll(target, -1)[followed]
        tokens = tokens.where(followed)
        start, stop = random.permutation(np.array(tokens.windows(self.recipe.length)), axis=1)
        batches = []
        for rows in batches_by_length(stop - start, self.training_tokens):
            at, real = padded(start[rows], stop[rows])
            asked = real & next_is_target[at]
            batches.append(Batch(tokens.item[at], roles[at], real, asked, next_item[at[asked]]))
        return batches

    def query_batches(self, tokens: Tokens, gaps: Gaps) -> Iterator[tuple[Ints, Batch]]:
        roles = tokens.roles(self.recipe)
        start, stop = tokens.bounds(gaps.user)
        start = np.maximum(start, stop - self.recipe.length)
        for rows in batches_by_length(stop - start, self.inference_tokens):
            at, real = padded(start[rows], stop[rows])
            asked = real & (at == stop[rows, None] - 1)
            yield rows, Batch(tokens.item[at], roles[at], real, asked, rows[:0])
