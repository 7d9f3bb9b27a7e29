"""SASRec reads a history from left to right and predicts what follows."""

from collections.abc import Iterator

import numpy as np

from nightfill.models.data.arrays import Ints, changes
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.network import Batch, Network
from nightfill.models.networks.tokens import Tokens, batches_by_length, padded


class SASRec(Network):
    causal = True

    def training_batches(self, data: Interactions, random: np.random.Generator) -> list[Batch]:
        # Trained on observed events alone: a fill has seen the events after it, so it gives them away.
        tokens = Tokens.for_training(data, self.recipe, random)
        followed = ~np.roll(changes(tokens.user), -1)
        roles = tokens.roles(self.recipe)[followed]
        next_item, next_is_target = np.roll(tokens.item, -1)[followed], np.roll(tokens.target, -1)[followed]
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
