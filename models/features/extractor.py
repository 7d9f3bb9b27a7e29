"""Each gap's candidates, with their features."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.data.catalog import WORD_BUCKETS
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.features import columns as c
from nightfill.models.features import index
from nightfill.models.features.compiling import compiled, prefetch, tight, unsigned
from nightfill.models.features.index import Histories, Sales, Words
from nightfill.models.features.linear import Linear, ease
from nightfill.models.features.neighbours import LIKENESS_COLUMNS, count_adjacent, count_neighbours
from nightfill.models.features.own import count_own
from nightfill.models.features.prices import compare_prices
from nightfill.models.features.selector import CANDIDATES, select_candidates
from nightfill.models.features.shop import describe_sales, describe_waits, sample_traffic
from nightfill.models.features.tally import Gap, Tally
from nightfill.models.features.text import describe_words, match_titles

_COUNTERS = ThreadPoolExecutor()


class Candidates(NamedTuple):
    items: Ints  # [gaps, candidates], padded with -1
    counts: Floats  # [gaps, candidates, FEATURES], with zeros in the learned parts' columns
    reason_items: Ints  # [gaps, candidates]: an item of the shopper's that another buyer also took, or -1


class Tomorrow(NamedTuple):
    """Every item's sales as seen from the panel's next day, on which nearly all open gaps lie."""

    day: int
    columns: Floats  # [items, SHOP_BEFORE:GAP_DAYS]

    @classmethod
    def of(cls, panel: Interactions, sales: Sales) -> Self:
        day, items = panel.last_day + 1, np.arange(len(panel.catalog))
        out = np.zeros((len(items), c.GAP_DAYS), "f")
        describe_sales(sales, index.DECAY, Gap(-1, 0, 0, 0, day, day, 1.0), items, out)
        return cls(day, out[:, c.SHOP_BEFORE :].copy())


class Workspace(NamedTuple):
    """One thread's working tables. Each gap leaves them all zero again."""

    tally: Tally
    likeness: Floats
    profile: Floats

    @classmethod
    def new(cls, panel: Interactions) -> Self:
        items, shoppers = len(panel.catalog), len(panel.user_ids)
        slots, touched = np.zeros((2, items + 1), np.int32)
        tally = Tally(np.zeros((c.WIDTH, items + 1), "f"), slots, touched, np.zeros(c.WIDTH, "f"))
        return cls(tally, np.zeros((shoppers, LIKENESS_COLUMNS), "f"), np.zeros((WORD_BUCKETS, 2), "f"))


class FeatureExtractor:
    """What a panel of shoppers says of the gaps of any log, its own or another's."""

    def __init__(
        self, panel: Interactions, linear: Callable[[bool, torch.device], Linear] | None = None
    ) -> None:
        """`linear` is that of an earlier night's extractor, which saves a fit."""
        self.linear = linear or cache(partial(ease, panel))
        self.panel, self._indexing = panel, threading.Lock()
        self.free_workspaces: list[Workspace] = []

    @cached_property
    def sales(self) -> Sales:
        """Each index is made when first asked for, since a large shop's lists need none of its sample's."""
        return index.sales(self.panel)

    @cached_property
    def titles(self) -> Words:
        return index.words(self.panel.catalog.title_words, Eligibility.for_fills(self.panel).items)

    @cached_property
    def trending(self) -> Ints:
        return np.argsort(-index.trend(self.panel, self.sales), kind="stable")

    @cached_property
    def categories(self) -> Words:
        return index.words(self.panel.catalog.category_words, Eligibility.for_fills(self.panel).items)

    @cached_property
    def _tomorrow(self) -> Tomorrow:
        return Tomorrow.of(self.panel, self.sales)

    def for_lists(self) -> "FeatureExtractor":
        return self._of_recent if self.panel.recent else self

    @cached_property
    def _of_recent(self) -> "FeatureExtractor":
        return FeatureExtractor(self.panel.for_lists())

    def extract(
        self,
        data: Interactions,
        gaps: Gaps,
        suggested: Ints,
        eligible: Eligibility,
        share: float | None = None,
        most: int = CANDIDATES,
    ) -> Candidates:
        """`suggested` [gaps, n] join the candidates if they are eligible. A gap has that many at `most`.

        Counts are scaled to what a panel with that `share` of the shop would give.
        """
        items, reason_items = np.full((2, len(gaps), most), -1, np.int32)
        counts = np.zeros((len(gaps), most, c.FEATURES), np.float32)
        start, stop = data.start[gaps.user], data.start[gaps.user + 1]
        in_panel = self.panel.numbers(data.user_ids.take(gaps.user))  # so that none is their own neighbour
        places = np.stack([in_panel, start, gaps.cut, stop, gaps.first, gaps.last], axis=1)
        logs = (index.histories(data), index.histories(self.panel))
        stands_for = (share or self.panel.share) / self.panel.share
        with self._indexing:
            trending = self.trending[eligible.items[self.trending]]
            shop = (*logs, self.sales, self._tomorrow, self.titles, self.categories, trending)
        threads = torch.get_num_threads()
        parts = (
            np.array_split(array, threads)
            for array in (places, suggested.astype(np.int64), items, counts, reason_items)
        )

        def count(*part: Any) -> None:
            try:
                workspace = self.free_workspaces.pop()
            except IndexError:
                workspace = Workspace.new(self.panel)
            _extract(*shop, eligible.items, eligible.repeats, stands_for, workspace, *part)
            self.free_workspaces.append(workspace)

        list((_COUNTERS.map if threads > 1 else map)(count, *parts))
        return Candidates(items, counts, reason_items)


@compiled
def _extract(
    data: Histories,
    panel: Histories,
    sales: Sales,
    tomorrow: Tomorrow,
    titles: Words,
    categories: Words,
    trending: Ints,
    allowed: Bools,
    repeats: bool,
    stands_for: float,
    workspace: Workspace,
    places: Ints,
    suggested: Ints,
    out_items: Ints,
    out_counts: Floats,
    out_reason_items: Ints,
) -> None:
    tally, likeness, profile = workspace
    for row in range(len(places)):
        user, start, cut, stop, first, last = places[row]
        gap = Gap(user, start, cut, stop, first, last, stands_for)
        count_own(data, gap, tally)
        own = tally.touched[0]
        count_neighbours(data, panel, sales, gap, tally, likeness)
        count_adjacent(data, panel, sales, gap, tally)
        match_titles(data, titles, gap, tally)
        sample_traffic(sales, gap, tally)

        items = select_candidates(tally, own, out_items.shape[1], suggested[row], trending, allowed, repeats)
        out_items[row, : len(items)], out = items, out_counts[row]
        _hand_over(tally, own, items, out, out_reason_items[row])
        if first == last == tomorrow.day and stands_for == 1:
            _look_up(tomorrow.columns, items, out)
        else:
            describe_sales(sales, data.decay, gap, items, out)
        describe_waits(sales, gap, items, out)
        compare_prices(out)
        describe_words(data, titles, gap, items, out, int(c.TITLE_NEAR), profile)
        describe_words(data, categories, gap, items, out, int(c.CATEGORY_NEAR), profile)


@tight
def _look_up(columns: Floats, items: Ints, out: Floats) -> None:
    for item in items:
        prefetch(columns[item], 0)
        prefetch(columns[item], c.GAP_DAYS - c.SHOP_BEFORE - 1)
    for row, item in enumerate(items):
        for column in range(c.SHOP_BEFORE, c.GAP_DAYS):
            out[row, column] = columns[unsigned(item), column - c.SHOP_BEFORE]


@tight
def _hand_over(tally: Tally, own: int, items: Ints, out: Floats, reason_items: Ints) -> None:
    """Copy the candidates' counts to their rows, and clear the tally. `own` items have the first slots."""
    counts, slots, touched, facts = tally
    for row, item in enumerate(items):
        slot = unsigned(slots[item])
        for column in range(unsigned(0 if slot <= own else c.OWN), unsigned(c.TALLIED)):
            out[row, column] = counts[column, slot]
        for column in range(c.GAP_DAYS, c.COUNTED):
            out[row, column] = facts[column]
        reason_items[row] = counts[c.REASON_ITEM, slot] - 1
    taken = touched[0] + 1
    counts[: c.OWN, : own + 1] = counts[c.OWN : c.TALLIED, :taken] = counts[c.COUNTED :, :taken] = 0
    for item in touched[1:taken]:
        slots[unsigned(item)] = 0
    touched[0] = 0
