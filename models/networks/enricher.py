"""The enricher, a BERT: it reads both sides of a mask and predicts the item under it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nightfill.models.arrays import Ints, changes
from nightfill.models.gaps import Gaps
from nightfill.models.log import Log
from nightfill.models.networks.network import Batch, Network
from nightfill.models.networks.tokens import CLOSES, MASK, OPENS, Tokens, batches_by_length, padded, role


class Enricher(Network):
    causal = False

    def examples(self, log: Log, random: np.random.Generator) -> list[Batch]:
        tokens = self._masked(Tokens.for_training(log, self.recipe, random), random)
        roles = tokens.roles(self.recipe)
        start, stop = random.permutation(np.array(tokens.windows(self.recipe.length)), axis=1)
        batches = []
        for rows in batches_by_length(stop - start, self.recipe.batch_tokens):
            at, real = padded(start[rows], stop[rows])
            asked = real & (tokens.kind[at] == MASK)
            batches.append(Batch(tokens.item[at], roles[at], real, asked, tokens.item[at[asked]]))
        return batches

    def _masked(self, tokens: Tokens, random: np.random.Generator) -> Tokens:
        masked = tokens.target & (random.random(len(tokens.item)) < self.recipe.mask_rate)
        tokens = replace(tokens, kind=np.where(masked, MASK, tokens.kind))
        if not self.recipe.knows_sessions:
            return tokens
        # A real gap shows nothing of its session, so some sessions shrink to their first mask.
        first_masks = np.flatnonzero(masked)[changes(tokens.session[masked])]
        lone = first_masks[random.random(len(first_masks)) < self.recipe.mask_rate / 2]
        keep = ~np.isin(tokens.session, tokens.session[lone])
        keep[lone] = True
        return tokens.where(keep)

    def questions(self, tokens: Tokens, gaps: Gaps) -> Iterator[tuple[Ints, Batch]]:
        """Each gap gets a row of its own: one mask, amid the observed events nearest to it."""
        roles, room = tokens.roles(self.recipe), self.recipe.length - 1
        first, end = tokens.bounds(gaps.user)
        cut = np.searchsorted(tokens.entry, gaps.cut)
        start = np.maximum(first, np.minimum(cut - room // 2, end - room))
        stop = np.minimum(end, start + room) + 1
        mask_role = role(MASK, (OPENS + CLOSES) * self.recipe.knows_sessions)
        for rows in batches_by_length(stop - start, self.inference_tokens):
            at, real = padded(start[rows], stop[rows])
            asked = real & (at == cut[rows, None])
            at = at - (at >= cut[rows, None])
            yield rows, Batch(tokens.item[at], np.where(asked, mask_role, roles[at]), real, asked, rows[:0])
