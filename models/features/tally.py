"""One gap's counts, over only the items that it touches."""

from typing import NamedTuple

import numpy as np

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.features.index import compiled


class Gap(NamedTuple):
    user: int  # the shopper's number in the panel, or -1
    start: int  # the shopper's entries in their own log are start:stop, and the gap lies just before `cut`
    cut: int
    stop: int
    first: int
    last: int
    stands_for: float  # how many shoppers each of the panel's counts as, so caps are reached that much sooner


class Tally(NamedTuple):
    """Items take slots in the order that they are met, so a gap's counts stay in the processor's cache."""

    counts: Floats  # [WIDTH, slots], all zero between gaps
    slots: Ints  # of each item. Those not met have slot 0, whose counts stay zero
    touched: Ints  # touched[0] is how many slots are taken; then comes the item in each
    facts: Floats  # [WIDTH]: the columns about the gap itself


@compiled
def touch(slots: Ints, touched: Ints, item: int) -> int:
    """The item's slot. Written without a branch, which would be hard to predict."""
    taken, known = touched[0], slots[unsigned(item)]
    slot = known + (known == 0) * (taken + 1)
    touched[0], touched[unsigned(slot)], slots[unsigned(item)] = taken + (known == 0), item, slot
    return unsigned(slot)


@compiled
def unsigned(index: int) -> int:
    """Numba tests a signed index for counting from the end, which is dear in a tight loop."""
    return np.uint32(index)  # type: ignore[return-value]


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
        middle = (start + stop) >> 1
        earlier = days[middle] < day
        start, stop = start + earlier * (middle + 1 - start), middle + earlier * (stop - middle)
    return start


@compiled
def firsts_from(days: Ints, starts: Ints, stops: Ints, day: int) -> Ints:
    """`first_from` for many ranges. They advance in step, so that their waits for memory overlap."""
    places, sizes = starts.copy(), stops - starts
    while sizes.any():
        for row, size in enumerate(sizes):
            if size:
                half = size >> 1
                places[row] += (days[unsigned(places[row] + half)] < day) * (size - half)
                sizes[row] = half
    return places


@compiled
def largest(values: Floats, count: int) -> Ints:
    """The places of up to `count` of the largest positive values. Those within a tenth count as tied."""
    places, kept, found = np.empty(len(values), np.int64), np.empty(len(values), np.float32), 0
    for place, value in enumerate(values):
        places[unsigned(found)], kept[unsigned(found)] = place, value
        found += value > 0
    if found <= count:
        return places[:found]
    # A histogram of the leading bits, which order positive floats, finds the floor without sorting.
    levels, sizes = kept[:found].view(np.int32) >> 20, np.zeros(2**11, np.int32)
    for level in levels:
        sizes[unsigned(level)] += 1
    floor, room = levels.max(), count
    while sizes[floor] < room:
        floor, room = floor - 1, room - sizes[floor]
    taken = 0
    for index, level in enumerate(levels):
        if level >= floor and (level > floor or room > 0):
            places[taken] = places[index]
            taken, room = taken + 1, room - (level == floor)
    return places[:taken]
