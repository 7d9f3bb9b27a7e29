"""Choose each gap's candidates and collect what is known about them."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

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


class Evidence:
    """What a panel of shoppers says of the gaps of any log, its own or another's."""

    def __init__(self, panel: Log) -> None:
        self.panel, self.sales = panel, index.sales(panel)
        self.titles = index.words(panel.catalog.title_words, panel.candidates)
        self.categories = index.words(panel.catalog.category_words, panel.candidates)
        self.trending = np.argsort(-index.trend(panel, self.sales), kind="stable")
        self.desks = [self._desk() for _ in range(torch.get_num_threads())]

    def _desk(self) -> tuple[Tally, Floats, Floats]:
        """One thread's working tables. Each gap leaves them all zero again."""
        items, shoppers = len(self.panel.catalog), len(self.panel.user_ids)
        tally = Tally(np.zeros((items, c.WIDTH), "f"), np.zeros(items + 2, np.int64), np.zeros(c.WIDTH, "f"))
        return tally, np.zeros((shoppers, LIKENESS_COLUMNS), "f"), np.zeros((WORD_BUCKETS, 2), "f")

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
        threads = len(self.desks)
        shares = (
            np.array_split(array, threads) for array in (places, suggested.astype(np.int64), items, counts)
        )
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda desk, *share: _gather(*shop, *desk, *share), self.desks, *shares))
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
    counts, touched, _ = tally
    for row in range(len(places)):
        user, start, cut, stop, first, last = places[row]
        gap = Gap(user, start, cut, stop, first, last)
        count_own(log, gap, tally)
        count_neighbours(log, panel, sales, gap, tally, likeness)
        count_adjacent(log, panel, sales, gap, tally)
        match_titles(log, titles, gap, tally)
        sample_traffic(panel, sales, gap, tally)

        items = _choose(tally, suggested[row], trending, allowed, repeats)
        describe_sales(log, sales, gap, items, counts)
        describe_words(log, titles, gap, items, counts, int(c.TITLE_NEAR), profile)
        describe_words(log, categories, gap, items, counts, int(c.CATEGORY_NEAR), profile)
        for slot, item in enumerate(items):
            out_items[row, slot] = item
            for column in range(c.FEATURES + 1):
                out_counts[row, slot, column] = counts[item, column] + tally.facts[column]
        for item in touched[1 : touched[0] + 1]:
            counts[item] = 0
        touched[0] = 0


@compiled
def _choose(tally: Tally, suggested: Ints, trending: Ints, allowed: Bools, repeats: bool) -> Ints:
    chosen = np.empty(CANDIDATES, np.int64)
    count = _admit(tally, chosen, 0, suggested, allowed, repeats)
    pool = tally.touched[1 : tally.touched[0] + 1]
    values = np.zeros((len(pool), len(NOMINATIONS)), np.float32)  # a compact copy, read many times
    for place, item in enumerate(pool):
        if _is_open(tally.counts, item, allowed, repeats):
            for turn, (column, _) in enumerate(NOMINATIONS):
                values[place, turn] = tally.counts[item, column]
    for turn, (_, quota) in enumerate(NOMINATIONS):
        best = largest(values[:, turn].copy(), min(quota, CANDIDATES - count))
        values[best] = 0
        count = _admit(tally, chosen, count, pool[best], allowed, repeats)
        if count == CANDIDATES:
            break
    return chosen[: _admit(tally, chosen, count, trending, allowed, repeats)]


@compiled
def _admit(tally: Tally, chosen: Ints, count: int, items: Ints, allowed: Bools, repeats: bool) -> int:
    for item in items:
        if count == len(chosen):
            break
        if _is_open(tally.counts, item, allowed, repeats):
            touch(tally.counts, tally.touched, item)
            tally.counts[item, c.CHOSEN] = 1
            chosen[count] = item
            count += 1
    return count


@compiled
def _is_open(counts: Floats, item: int, allowed: Bools, repeats: bool) -> bool:
    return bool(allowed[item] and not counts[item, c.CHOSEN] and (repeats or not counts[item, c.OWN_COUNT]))
