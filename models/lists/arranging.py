"""Which of a shopper's ranked items take a list's places."""

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.data.interactions import Interactions
from nightfill.models.features.compiling import tight
from nightfill.models.features.index import Sales, Words
from nightfill.models.features.text import overlap
from nightfill.models.lists.rule import VARIED_STRETCH

ALIKE_COSINE, ALIKE_WORDS = 0.25, 2
QUIET_DAYS, DEAD_DAYS, PACE_SALES, BY_CHANCE = 14, 365, 10, 0.01


def stopped_selling(panel: Interactions, sales: Sales) -> Bools:
    """The items whose silence is too long to be chance, at the pace of their last sales.

    Time is counted in the shop's sales, so that neither a holiday nor a slow seller looks like a stop.
    """
    stopped = np.zeros(len(panel.catalog), bool)
    items = np.flatnonzero(np.diff(sales.start))
    last = sales.start[items + 1] - 1
    first = np.maximum(sales.start[items], last - PACE_SALES)
    began = np.searchsorted(sales.sorted_days, sales.day[first])
    ended = np.searchsorted(sales.sorted_days, sales.day[last], "right")
    chance: Floats = ((ended - began) / (len(sales.day) - began)) ** (last - first)
    silence = panel.last_day - sales.day[last]
    stopped[items] = (silence >= QUIET_DAYS) & (chance < BY_CHANCE) | (silence >= DEAD_DAYS)
    return stopped


@tight
def fill_places(
    places: Ints,
    items: Ints,
    first: int,
    titles: Words,
    stopped: Bools,
    categories: Ints,
    max_per_category: int,
    max_alike: int,
) -> None:
    """Give each free one (-1) of the `places` [shoppers, k] a column of `items`, in order from `first`.

    Near-copies and what has stopped selling wait for a second round, so that a narrow list still fills.
    """
    for row in range(len(places)):
        chosen, place = places[row], 0
        for is_choosy in (True, False):
            for column in range(first, items.shape[1]):
                while place < len(chosen) and chosen[place] >= 0:
                    place += 1
                if place == len(chosen):
                    break
                item = items[row, column]
                if item < 0 or (is_choosy and stopped[item]):
                    continue
                copies = of_category = alike = 0
                for taken in range(len(chosen)):
                    if chosen[taken] >= 0:
                        other = items[row, chosen[taken]]
                        copies += other == item
                        of_category += categories[item] >= 0 and categories[item] == categories[other]
                        if is_choosy and abs(taken - place) < VARIED_STRETCH:
                            alike += _are_alike(titles, item, other)
                if not copies and of_category < max_per_category and alike < max_alike:
                    chosen[place] = column


@tight
def _are_alike(titles: Words, item: int, other: int) -> bool:
    shared, cosine = overlap(titles, item, other)
    needed = min(ALIKE_WORDS, max(titles.lengths[item], titles.lengths[other]))
    return bool(cosine >= ALIKE_COSINE and shared >= needed)
