"""One gap's counts, over only the items that it touches."""

from typing import NamedTuple

import numpy as np

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.features.compiling import compiled, tight, unsigned

TIED_BITS = 20  # the last of a float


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


@tight
def touch(slots: Ints, touched: Ints, item: int) -> int:
    """The item's slot. Written without a branch, which would be hard to predict."""
    taken, known = touched[0], slots[unsigned(item)]
    slot = known + (known == 0) * (taken + 1)
    touched[0], touched[unsigned(slot)], slots[unsigned(item)] = taken + (known == 0), item, slot
    return unsigned(slot)


@tight
def days_from(first: int, last: int, day: int) -> int:
    return max(first - day, day - last, 0)


@tight
def sessions_from(session: Ints, cut: int, entry: int) -> int:
    """0 for the sessions on either side of the gap."""
    return int(session[cut - 1] - session[entry] if entry < cut else session[entry] - session[cut])


@tight
def around(start: int, middle: int, stop: int, count: int) -> tuple[int, int]:
    """The `count` places within start:stop that are nearest to `middle`."""
    low = max(start, min(middle - count // 2, stop - count))
    return low, min(stop, low + count)


@tight
def first_from(days: Ints, start: int, stop: int, day: int) -> int:
    """The first place in the sorted days[start:stop] that is not before `day`."""
    while start < stop:
        middle = (start + stop) >> 1
        earlier = days[middle] < day
        start, stop = start + earlier * (middle + 1 - start), middle + earlier * (stop - middle)
    return start


@compiled
def firsts_from(days: Ints, starts: Ints, stops: Ints, day: Ints | int) -> Ints:
    """`first_from` for many ranges. They advance in step, so that their waits for memory overlap."""
    places, sizes, sought = starts.copy(), stops - starts, np.zeros_like(starts) + day
    while sizes.any():
        for row, size in enumerate(sizes):
            if size:
                half = size >> 1
                places[row] += (days[unsigned(places[row] + half)] < sought[row]) * (size - half)
                sizes[row] = half
    return places


@compiled
def windows(days: Ints, starts: Ints, stops: Ints, near: Ints | int, count: int) -> tuple[Ints, Ints]:
    """Each range, narrowed to the `count` places around its day in `near`."""
    middles = firsts_from(days, starts, np.where(stops - starts > count, stops, starts), near)
    lows, highs = np.empty_like(starts), np.empty_like(stops)
    for row, middle in enumerate(middles):
        lows[row], highs[row] = around(starts[row], middle, stops[row], count)
    return lows, highs


@compiled
def largest(values: Floats, count: int) -> Ints:
    """The places of up to `count` of the largest positive values. Those within a tenth count as tied."""
    # The leading bits order positive floats. The processor counts many at once, which beats sorting them.
    bits, floor = values.view(np.int32), 0
    for bit in range(30, TIED_BITS - 1, -1):
        floor |= (_count_above(bits, (floor | 1 << bit) - 1) >= count) << bit
    ceiling, floor = floor + (1 << TIED_BITS) - 1, max(floor, 1)
    places = np.empty(count, np.int64)
    return places[: _take_from(bits, floor, ceiling, places)]


@tight
def _take_from(values: Ints, floor: int, ceiling: int, places: Ints) -> int:
    """All above the `ceiling`, and as many of those from the `floor` as there is room for."""
    taken, room = 0, len(places) - _count_above(values, ceiling)
    for place in range(unsigned(len(values))):
        if values[place] >= floor and (values[place] > ceiling or room > 0):
            places[unsigned(taken)] = place
            taken, room = taken + 1, room - (values[place] <= ceiling)
    return taken


@tight
def _count_above(values: Ints, floor: int) -> int:
    count = np.int32(0)
    for place in range(unsigned(len(values))):
        count = np.int32(count + (values[place] > np.int32(floor)))
    return int(count)
