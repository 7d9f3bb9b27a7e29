"""One gap's counts, over only the items that it touches."""

from typing import NamedTuple

import numpy as np

from nightfill.models.arrays import Floats, Ints
from nightfill.models.evidence.columns import TOUCHED
from nightfill.models.evidence.index import compiled


class Gap(NamedTuple):
    user: int
    start: int  # the shopper's entries are start:stop, and the gap lies just before `cut`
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
    if not counts[item, TOUCHED]:
        counts[item, TOUCHED] = 1
        touched[0] += 1
        touched[touched[0]] = item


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
    """The places of up to `count` of the largest positive values, in no set order."""
    positive = np.flatnonzero(values > 0)
    if len(positive) <= count:
        return positive
    floor = np.partition(values[positive], len(positive) - count)[len(positive) - count]
    return np.concatenate((np.flatnonzero(values > floor), np.flatnonzero(values == floor)))[:count]
