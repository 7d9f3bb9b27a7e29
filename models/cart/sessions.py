"""Sessions as rows of clicks, some of which ended in the cart."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.cart.characters import Item
from nightfill.models.data.arrays import Bools, Floats, Ints, changes, spans
from nightfill.models.data.catalog import Catalog

TEXTS = ["item_id", "title", "category"]
MAX_CLICKS = 1000  # of one session
RANKING_HALF_LIFE = 30


class Prefix(NamedTuple):
    user: int
    viewed: list[str]
    answers: frozenset[str]  # all that was added to the cart later


@dataclass(frozen=True)
class Sessions:
    """A cart event marks the click before it, if that was on the same item. Otherwise it is a click too."""

    items: list[Item]
    words: Ints  # [items, words] of the title and the category, padded with 0
    user: Ints
    day: Ints
    item: Ints
    viewed: Bools  # false for a click that is only a cart event
    carted: Bools

    @classmethod
    def from_history(cls, history: pa.Table, items: pa.Table) -> Self:
        """From the views and carts among rows with the HISTORY_COLUMNS, in any order."""
        catalog = Catalog.from_table(items)
        texts = items.select(TEXTS).take(pc.index_in(catalog.ids, items["item_id"]))
        described = list(map(Item, *(column.fill_null("").to_pylist() for column in texts.columns)))
        suggestible = pc.field("item_id").isin(catalog.ids.filter(catalog.suggestible))
        rows = history.filter(suggestible & (pc.field("event") != "purchase"))
        rows = rows.sort_by([("user_id", "ascending"), ("position", "ascending")])
        user = pc.index_in(rows["user_id"], pc.unique(rows["user_id"])).to_numpy()
        item = pc.index_in(rows["item_id"], catalog.ids).to_numpy()
        day, is_cart = rows["day"].cast(pa.int32()).to_numpy(), pc.equal(rows["event"], "cart").to_numpy()
        click = np.flatnonzero(changes(user, day, item) | ~is_cart)
        words = np.hstack([catalog.title_words, catalog.category_words])
        carted = np.logical_or.reduceat(is_cart, click)
        whole = cls(described, words, user[click], day[click], item[click], ~is_cart[click], carted)
        return whole._where(np.arange(len(whole)) - whole.start < MAX_CLICKS)

    def __len__(self) -> int:
        return len(self.item)

    def before(self, day: int) -> Self:
        """Those days, and their items alone, renumbered with the most carted first."""
        past = self._where(self.day < day)
        clicks, carts = past.counts(RANKING_HALF_LIFE)
        kept = np.lexsort((-clicks, -carts))[: len(np.unique(past.item))]
        numbers = np.zeros(len(self.items), np.int32)
        numbers[kept] = np.arange(len(kept))
        return replace(
            past, items=[self.items[item] for item in kept], words=self.words[kept], item=numbers[past.item]
        )

    def _where(self, keep: Bools) -> Self:
        columns = ("user", "day", "item", "viewed", "carted")
        return replace(self, **{name: getattr(self, name)[keep] for name in columns})

    @cached_property
    def last_day(self) -> int:
        return int(self.day.max(initial=0))

    @cached_property
    def session(self) -> Ints:
        return np.cumsum(changes(self.user, self.day)) - 1

    @cached_property
    def start(self) -> Ints:
        """For each click, the first of its session."""
        return np.searchsorted(self.session, self.session)

    def freshness(self, half_life: float) -> Floats:
        """A weight for each click. It never reaches zero, however old."""
        return np.asarray(0.5 ** ((self.last_day - self.day) / half_life).clip(max=60))

    def counts(self, half_life: float) -> tuple[Floats, Floats]:
        """Each item's clicks and carts."""
        weight, size = self.freshness(half_life), len(self.items)
        clicks, carts = (
            np.bincount(self.item, w, size).astype(float) for w in (weight, weight * self.carted)
        )
        return clicks, carts

    @cached_property
    def _later_carts(self) -> tuple[Ints, Ints, Ints]:
        """The carted clicks, and for each click the range of them that was yet to come."""
        carts = np.flatnonzero(self.carted)
        first = np.searchsorted(carts, np.arange(len(self)) + ~self.viewed)
        return carts, first, np.searchsorted(self.session[carts], self.session, side="right")

    @property
    def carts_to_come(self) -> Ints:
        _, first, stop = self._later_carts
        return stop - first

    @cached_property
    def ends(self) -> Ints:
        """The last click of every prefix that has something left to predict."""
        return np.flatnonzero(self.carts_to_come)

    def answers(self, ends: Ints) -> tuple[Ints, Ints]:
        """Pairs of a row of `ends` and a distinct item that was carted after it."""
        carts, first, stop = self._later_carts
        cart, row = spans(first[ends], stop[ends])
        return np.divmod(np.unique(row * len(self.items) + self.item[carts[cart]]), len(self.items))

    def prefixes(self, first_day: int, last_day: int, at_most: int) -> list[Prefix]:
        """Those of these days, or a fixed sample of them."""
        ends = self.ends[(self.day[self.ends] >= first_day) & (self.day[self.ends] <= last_day)]
        ends = np.sort(np.random.default_rng(0).permutation(ends)[:at_most])
        ids = np.array([item.id for item in self.items], object)
        row, item = self.answers(ends)
        answers = np.split(ids[item], np.flatnonzero(changes(row)))[1:]
        return [
            Prefix(int(self.user[end]), ids[self.item[self.start[end] : end + 1]].tolist(), frozenset(later))
            for end, later in zip(ends, answers, strict=True)
        ]
