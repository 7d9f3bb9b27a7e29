"""Histories as the networks read them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nightfill.models.data.arrays import Bools, Ints, changes, offsets, spans
from nightfill.models.data.gaps import Fills
from nightfill.models.data.interactions import KINDS, PURCHASE, Interactions
from nightfill.models.networks.recipe import NetworkRecipe

MASK = len(KINDS)
# A token's role is its kind and whether it opens and closes its session.
OPENS, CLOSES, ROLES_PER_KIND = 1, 2, 4
ROLES = (MASK + 1) * ROLES_PER_KIND


def role(kind: Ints | int, edges: Ints | int) -> Ints:
    return np.asarray(kind * ROLES_PER_KIND + edges)


@dataclass(frozen=True)
class Tokens:
    """Shoppers' tokens, end to end."""

    user: Ints
    item: Ints
    kind: Ints
    session: Ints
    target: Bools
    entry: Ints  # the entry of the log that the token is, or that a fill precedes

    @classmethod
    def for_training(cls, data: Interactions, recipe: NetworkRecipe, random: np.random.Generator) -> Self:
        """Every shopper, in a new order within each session if the recipe says so."""
        entry = np.arange(len(data))
        order = np.argsort(data.session + random.random(len(data))) if recipe.knows_sessions else entry
        return cls._capped(data, recipe, entry, order)

    @classmethod
    def for_shoppers(cls, data: Interactions, recipe: NetworkRecipe, users: Ints, fills: Fills) -> Self:
        """A fill reads as a purchase in a session of its own, and is never a target."""
        users = np.unique(users)
        start, stop = data.start[users], data.start[users + 1]
        entry, theirs = spans(start, stop)[0], spans(*np.searchsorted(fills.cut, [start, stop]))[0]
        tokens, cut = cls._capped(data, recipe, entry, entry), fills.cut[theirs]
        at = np.searchsorted(tokens.entry, cut)
        inserted: tuple[ArrayLike, ...] = (data.user[cut], fills.item[theirs], PURCHASE, -cut, False, cut)
        columns = zip(vars(tokens).values(), inserted, strict=True)
        return cls(*(np.insert(column, at, values) for column, values in columns))

    @classmethod
    def _capped(cls, data: Interactions, recipe: NetworkRecipe, entry: Ints, shown: Ints) -> Self:
        """At each `entry` the one in `shown`, keeping only the last few of a large session."""
        if recipe.session_items:
            kept = data.session_start[data.session[entry] + 1] - entry <= recipe.session_items
            entry, shown = entry[kept], shown[kept]
        item, kind, target = data.item[shown], data.kind[shown], data.target[shown]
        return cls(data.user[entry], item, kind, data.session[entry], target, entry)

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
