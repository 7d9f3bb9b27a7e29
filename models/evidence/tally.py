"""One gap's counts, over only the items that it touches."""

from typing import NamedTuple

import numpy as np

from nightfill.models.arrays import Floats, Ints
from nightfill.models.evidence.columns import TOUCHED
from nightfill.models.evidence.index import compiled


class Gap(NamedTuple):
    user: int  # the shopper's number in the panel, or -1
    start: int  # the shopper's entries in their own log are start:stop, and the gap lies just before `cut`
    cut: int
    stop: int
    first: int
    last: int


class Tally(NamedTuple):
    counts: Floats  # [items, WIDTH], all zero between gaps
    touched: Ints  # touched[0] is how many items follow it
    facts: Floats  # [WIDTH]: the columns about the gap itself


@compiled
def touch(counts: Floats, touched: Ints, item: int) -> None:
    touched[touched[0] + 1] = item  # written without a branch, which would be hard to predict
    touched[0] += counts[item, TOUCHED] == 0
    counts[item, TOUCHED] = 1


@compiled
def days_from(first: int, last: int, day: int) -> int:
    return max(first - day, day - last, 0)


@compiled
def sessions_from(session: Ints, cut: int, entry: int) -> int:
    """0 for the sessions on either side of the gap."""
    return int(session[cut - 1] - session[entry] if entry < cut else session[entry] - session[cut])


@compiled
def around(start: int, middle: int, stop: int, count: int) -> tuple[int, int]:
    """The `count` places within start:stop that are nearest to `middle`."""
    low = max(start, min(middle - count // 2, stop - count))
    return low, min(stop, low + count)


@compiled
def first_from(days: Ints, start: int, stop: int, day: int) -> int:
    """The first place in the sorted days[start:stop] that is not before `day`."""
    while start < stop:
        middle = (start + stop) // 2
        if days[middle] < day:
            start = middle + 1
        else:
            stop = middle
    return start


@compiled
def largest(values: Floats, count: int) -> Ints:
    """The places of up to `count` of the largest positive values. Those within a tenth count as tied."""
    places, kept, found = np.empty(len(values), np.int64), np.empty(len(values), np.float32), 0
    for place, value in enumerate(values):
        places[found], kept[found] = place, value
        found += value > 0
    if found <= count:
        return places[:found]
    # A histogram of the leading bits, which order positive floats, finds the floor without sorting.
    levels, sizes = kept[:found].view(np.int32) >> 20, np.zeros(2**11, np.int32)
    for level in levels:
        sizes[level] += 1
    floor, room = len(sizes) - 1, count
    while sizes[floor] < room:
        floor, room = floor - 1, room - sizes[floor]
    taken = 0
    for index, level in enumerate(levels):
        tied = level == floor and room > 0
        places[taken] = places[index]
        taken, room = taken + (level > floor or tied), room - tied
    return places[:taken]
