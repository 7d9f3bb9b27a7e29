"""The enricher, a BERT: it reads both sides of a mask and predicts the item under it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nightfill.models.data.arrays import Ints, changes, offsets, spans
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.network import Batch, Network
from nightfill.models.networks.tokens import CLOSES, MASK, OPENS, Tokens, batches_by_length, padded, role


class Enricher(Network):
    causal = False

    def training_batches(self, data: Interactions, random: np.random.Generator) -> list[Batch]:
        tokens = self._masked(Tokens.for_training(data, self.recipe, random), random)
        roles = tokens.roles(self.recipe)
        start, stop = random.permutation(np.array(tokens.windows(self.recipe.length)), axis=1)
        batches = []
        for rows in batches_by_length(stop - start, self.training_tokens):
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

    def query_batches(self, tokens: Tokens, gaps: Gaps) -> Iterator[tuple[Ints, Batch]]:
        """A mask for each gap, amid the observed events nearest to it."""
        cut = np.searchsorted(tokens.entry, gaps.cut)
        start, stop = self._windows(cut, *tokens.bounds(gaps.user))
        shared = start if self.recipe.masks_share_a_pass else np.arange(len(gaps))
        _, leader, row = np.unique(shared, return_index=True, return_inverse=True)
        sizes = (stop - start)[leader]

        # The rows end to end, each with its masks put in.
        token, order = spans(start[leader], stop[leader])[0], np.lexsort((cut, row))
        places = (offsets(sizes)[row] + cut - start)[order]
        mask_role = role(MASK, (OPENS + CLOSES) * self.recipe.knows_sessions)
        items = np.insert(tokens.item[token], places, 0)
        roles = np.insert(tokens.roles(self.recipe)[token], places, mask_role)
        gap = np.insert(np.full(len(token), -1), places, order)
        edges = offsets(sizes + np.bincount(row))
        for rows in batches_by_length(np.diff(edges), self.inference_tokens):
            at, real = padded(edges[rows], edges[rows + 1])
            asked = real & (gap[at] >= 0)
            yield gap[at[asked]], Batch(items[at], roles[at], real, asked, rows[:0])

    def _windows(self, cut: Ints, first: Ints, end: Ints) -> tuple[Ints, Ints]:
        """The tokens that each gap sees. They do not depend on which other gaps are asked."""
        room = self.recipe.length - 1
        stride = room // 2 if self.recipe.masks_share_a_pass else 1
        middle = first + (cut - first) // stride * stride + stride // 2
        start = np.maximum(first, np.minimum(middle - room // 2, end - room))
        return start, np.minimum(end, start + room)
