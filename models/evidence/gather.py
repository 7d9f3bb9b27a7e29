"""Choose each gap's candidates and collect what is known about them."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from nightfill.models.arrays import Bools, Floats, Ints
from nightfill.models.catalog import WORD_BUCKETS
from nightfill.models.evidence import columns as c
from nightfill.models.evidence import index
from nightfill.models.evidence.index import Histories, Sales, Words, compiled
from nightfill.models.evidence.neighbours import LIKENESS_COLUMNS, count_adjacent, count_neighbours
from nightfill.models.evidence.own import count_own
from nightfill.models.evidence.shop import describe_sales, sample_traffic
from nightfill.models.evidence.tally import Gap, Tally, largest, touch
from nightfill.models.evidence.text import describe_words, match_titles
from nightfill.models.gaps import Gaps
from nightfill.models.log import Log

CANDIDATES = 384
# Each column in turn adds its best items that are not yet candidates. Best sellers fill what is left.
NOMINATIONS = (
    (c.OWN_FAR, 110),
    (c.OWN_VIEWED, 20),
    (c.OWN_CARTED, 10),
    (c.ALIKE + 1, 60),
    (c.TRAFFIC, 40),
    (c.IN_STEP + 1, 30),
    (c.FOLLOWS, 30),
    (c.TITLE_BEST, 30),
    (c.ALIKE + 3, 50),
    (c.ALIKE + 2, CANDIDATES),
)


class Candidates(NamedTuple):
    items: Ints  # [gaps, CANDIDATES], padded with -1
    counts: Floats  # [gaps, CANDIDATES, FEATURES + 1]: the last column is 1 + the witness


class Desk(NamedTuple):
    """One thread's working tables. Each gap leaves them all zero again."""

    tally: Tally
    likeness: Floats
    profile: Floats

    @classmethod
    def new(cls, panel: Log) -> Self:
        items, shoppers = len(panel.catalog), len(panel.user_ids)
        slots, touched = np.zeros((2, items + 1), np.int32)
        tally = Tally(np.zeros((c.WIDTH, items + 1), "f"), slots, touched, np.zeros(c.WIDTH, "f"))
        return cls(tally, np.zeros((shoppers, LIKENESS_COLUMNS), "f"), np.zeros((WORD_BUCKETS, 2), "f"))


class Evidence:
    """What a panel of shoppers says of the gaps of any log, its own or another's."""

    def __init__(self, panel: Log) -> None:
        self.panel, self.sales = panel, index.sales(panel)
        self.titles = index.words(panel.catalog.title_words, panel.candidates)
        self.categories = index.words(panel.catalog.category_words, panel.candidates)
        self.trending = np.argsort(-index.trend(panel, self.sales), kind="stable")
        self.free_desks: list[Desk] = []

    def gather(
        self, log: Log, gaps: Gaps, in_panel: Ints, suggested: Ints, allowed: Bools, repeats: bool
    ) -> Candidates:
        """`in_panel` numbers the log's shoppers as the panel does, so that none is their own neighbour.

        `suggested` [gaps, n] join the candidates if `allowed`. Without `repeats`, items taken never do.
        """
        items = np.full((len(gaps), CANDIDATES), -1, np.int32)
        counts = np.zeros((len(gaps), CANDIDATES, c.FEATURES + 1), np.float32)
        start, stop = log.start[gaps.user], log.start[gaps.user + 1]
        places = np.stack([in_panel[gaps.user], start, gaps.cut, stop, gaps.first, gaps.last], axis=1)
        logs = (index.histories(log), index.histories(self.panel))
        shop = (*logs, self.sales, self.titles, self.categories, self.trending, allowed, repeats)
        threads = torch.get_num_threads()
        shares = (
            np.array_split(array, threads) for array in (places, suggested.astype(np.int64), items, counts)
        )

        def count(*share: Any) -> None:
            try:
                desk = self.free_desks.pop()
            except IndexError:
                desk = Desk.new(self.panel)
            _gather(*shop, *desk, *share)
            self.free_desks.append(desk)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(count, *shares))
        return Candidates(items, counts)


@compiled
def _gather(
    log: Histories,
    panel: Histories,
    sales: Sales,
    titles: Words,
    categories: Words,
    trending: Ints,
    allowed: Bools,
    repeats: bool,
    tally: Tally,
    likeness: Floats,
    profile: Floats,
    places: Ints,
    suggested: Ints,
    out_items: Ints,
    out_counts: Floats,
) -> None:
    for row in range(len(places)):
        user, start, cut, stop, first, last = places[row]
        gap = Gap(user, start, cut, stop, first, last)
        count_own(log, gap, tally)
        count_neighbours(log, panel, sales, gap, tally, likeness)
        count_adjacent(log, panel, sales, gap, tally)
        match_titles(log, titles, gap, tally)
        sample_traffic(sales, gap, tally)

        items, sheet = _choose(tally, suggested[row], trending, allowed, repeats), out_counts[row]
        out_items[row, : len(items)] = items
        _hand_over(tally, items, sheet)
        describe_sales(log, sales, gap, items, sheet)
        describe_words(log, titles, gap, items, sheet, int(c.TITLE_NEAR), profile)
        describe_words(log, categories, gap, items, sheet, int(c.CATEGORY_NEAR), profile)


@compiled
def _hand_over(tally: Tally, items: Ints, sheet: Floats) -> None:
    """Copy the candidates' counts to their sheet, and clear the tally."""
    counts, slots, touched, facts = tally
    for row, item in enumerate(items):
        for column in range(c.TALLIED):
            sheet[row, column] = counts[column, slots[item]]
        for column in range(c.GAP_DAYS, c.FEATURES):
            sheet[row, column] = facts[column]
        sheet[row, c.WITNESS] = counts[c.WITNESS, slots[item]]
    taken = touched[0] + 1
    counts[: c.TALLIED, :taken] = counts[c.FEATURES :, :taken] = 0
    for item in touched[1:taken]:
        slots[item] = 0
    touched[0] = 0


@compiled
def _choose(tally: Tally, suggested: Ints, trending: Ints, allowed: Bools, repeats: bool) -> Ints:
    counts, chosen = tally.counts, np.empty(CANDIDATES, np.int64)
    count = _admit(tally, chosen, 0, suggested, allowed, repeats)
    pool = tally.touched[1 : tally.touched[0] + 1]
    still_open = np.empty(len(pool), np.float32)
    for place, item in enumerate(pool):
        still_open[place] = _is_open(counts, place + 1, allowed[item], repeats)
    for column, quota in NOMINATIONS:
        best = largest(counts[column][1 : len(pool) + 1] * still_open, min(quota, CANDIDATES - count))
        still_open[best] = 0
        count = _admit(tally, chosen, count, pool[best], allowed, repeats)
        if count == CANDIDATES:
            break
    return chosen[: _admit(tally, chosen, count, trending, allowed, repeats)]


@compiled
def _admit(tally: Tally, chosen: Ints, count: int, items: Ints, allowed: Bools, repeats: bool) -> int:
    counts, slots, touched, _ = tally
    for item in items:
        if count == len(chosen):
            break
        if _is_open(counts, slots[item], allowed[item], repeats):
            counts[c.CHOSEN, touch(slots, touched, item)] = 1
            chosen[count] = item
            count += 1
    return count


@compiled
def _is_open(counts: Floats, slot: int, allowed: bool, repeats: bool) -> bool:
    return bool(allowed & (counts[c.CHOSEN, slot] == 0) & (repeats | (counts[c.OWN_COUNT, slot] == 0)))
