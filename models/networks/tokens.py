"""Histories as the networks read them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nightfill.models.arrays import Bools, Ints, changes, offsets, spans
from nightfill.models.gaps import NO_FILLS, Fills
from nightfill.models.log import KINDS, PURCHASE, Log
from nightfill.models.recipe import NetworkRecipe

MASK = len(KINDS)
# A token's role is its kind and whether it opens and closes its session.
OPENS, CLOSES, ROLES_PER_KIND = 1, 2, 4
ROLES = (MASK + 1) * ROLES_PER_KIND


def role(kind: Ints | int, edges: Ints | int) -> Ints:
    return np.asarray(kind * ROLES_PER_KIND + edges)


@dataclass(frozen=True)
class Tokens:
    """All shoppers' tokens, end to end."""

    user: Ints
    item: Ints
    kind: Ints
    session: Ints
    target: Bools
    entry: Ints  # the entry of the log that the token is, or that a fill precedes

    @classmethod
    def of(
        cls,
        log: Log,
        recipe: NetworkRecipe,
        fills: Fills = NO_FILLS,
        random: np.random.Generator | None = None,
    ) -> Self:
        """With `random`, as for one epoch of training: in a new order within each session."""
        entry = np.arange(len(log))
        order = (
            np.argsort(log.session + random.random(len(log))) if random and recipe.knows_sessions else entry
        )
        tokens = cls(log.user, log.item[order], log.kind[order], log.session, log.target[order], entry)
        if recipe.session_items:
            tokens = tokens.where(log.session_start[log.session + 1] - entry <= recipe.session_items)
        at = np.searchsorted(tokens.entry, fills.cut)
        # A fill reads as a purchase in a session of its own, and is never a target.
        inserted: tuple[ArrayLike, ...] = (
            log.user[fills.cut - 1],
            fills.item,
            PURCHASE,
            -fills.cut,
            False,
            fills.cut,
        )
        return cls(
            *(np.insert(old, at, new) for old, new in zip(vars(tokens).values(), inserted, strict=True))
        )

    def where(self, keep: Bools) -> Self:
        return replace(self, **{name: column[keep] for name, column in vars(self).items()})

    def roles(self, recipe: NetworkRecipe) -> Ints:
        opens = changes(self.session)
        return role(self.kind, (OPENS * opens + CLOSES * np.roll(opens, -1)) * recipe.knows_sessions)

    def bounds(self, users: Ints) -> tuple[Ints, Ints]:
        return np.searchsorted(self.user, users), np.searchsorted(self.user, users, "right")

    def windows(self, length: int) -> tuple[Ints, Ints]:
        """The start and stop of windows that tile each history from its end."""
        edges = offsets(np.bincount(self.user))
        steps, user = spans(np.zeros_like(edges[1:]), -(-np.diff(edges) // length))
        stop = edges[user + 1] - steps * length
        return np.maximum(stop - length, edges[user]), stop


def batches_by_length(lengths: Ints, tokens: int) -> Iterator[Ints]:
    """Row numbers in groups of like length, so that little is padding and none exceeds `tokens`."""
    order, done = np.argsort(-lengths, kind="stable"), 0
    while done < len(order):
        rows = order[done : done + max(1, tokens // lengths[order[done]])]
        done += len(rows)
        yield rows


def padded(start: Ints, stop: Ints) -> tuple[Ints, Bools]:
    """The ranges as rows of a left-padded table of indices, and which cells are real."""
    index = stop[:, None] + np.arange(-(stop - start).max(), 0)
    return np.maximum(index, start[:, None]), index >= start[:, None]
