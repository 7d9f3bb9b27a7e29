"""What shoppers who took the same items took. Every loop is capped, so a gap's cost is bounded."""

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.features import columns as c
from nightfill.models.features.compiling import compiled, prefetch, tight, unsigned
from nightfill.models.features.index import Histories, Sales
from nightfill.models.features.tally import (
    Gap,
    Tally,
    around,
    days_from,
    largest,
    sessions_from,
    touch,
    windows,
)

OWN_ENTRIES, SALES_PER_ITEM, NEIGHBOURS, NEIGHBOUR_ENTRIES = 150, 200, 120, 120
ADJACENT_ENTRIES, ADJACENT_SALES, ADJACENT_REACH = 10, 80, 4

# The columns of the working table of shoppers.
ALIKE, IN_STEP, LINK, LINK_WEIGHT = range(4)
LIKENESS_COLUMNS = 4
LINE = 16  # numbers of four bytes in a line of the processor's cache


@compiled
def count_neighbours(
    data: Histories, panel: Histories, sales: Sales, gap: Gap, tally: Tally, likeness: Floats
) -> None:
    low, high = around(gap.start, gap.cut, gap.stop, OWN_ENTRIES)
    starts, stops = _sales_near(data, sales, low, high, _cap(SALES_PER_ITEM, gap))
    met = np.empty((stops - starts).sum(), np.int32)
    met = met[: _meet(data, sales, gap, low, starts, stops, likeness, met)]
    found = np.empty((LIKENESS_COLUMNS, len(met)), np.float32)
    _collect(panel, met, likeness, found)
    for kind, column, total in ((ALIKE, c.ALIKE, c.GAP_ALIKE), (IN_STEP, c.IN_STEP, c.GAP_IN_STEP)):
        chosen = largest(found[kind], _cap(NEIGHBOURS, gap))
        users, weights, middle = met[chosen], found[kind][chosen], (gap.first + gap.last) // 2
        weights *= np.sqrt(weights)
        tally.facts[total] = weights.sum() * gap.stands_for
        weights /= weights.sum() + 1e-12
        starts, stops = windows(
            panel.day, panel.start[users], panel.start[users + 1], middle, NEIGHBOUR_ENTRIES
        )
        _count_theirs(panel, gap, starts, stops, weights, found[LINK][chosen], tally, int(column))


@tight
def _cap(most: int, gap: Gap) -> int:
    return max(1, int(most / gap.stands_for))


@compiled
def _sales_near(data: Histories, sales: Sales, low: int, high: int, count: int) -> tuple[Ints, Ints]:
    """For each of those entries, the range of its item's sales that are nearest in time."""
    items = data.item[low:high]
    return windows(sales.day, sales.start[items], sales.start[items + 1], data.day[low:high], count)


@tight
def _fetch_next(column: Ints | Floats | Bools, starts: Ints, stops: Ints, row: int) -> None:
    """The range after that row's, while this one is counted."""
    if row + 1 < len(starts):
        for place in range(starts[row + 1], stops[row + 1] + LINE, LINE):
            prefetch(column, place)


@tight
def _meet(
    data: Histories, sales: Sales, gap: Gap, low: int, starts: Ints, stops: Ints, likeness: Floats, met: Ints
) -> int:
    """Weigh other shoppers by shared items: more for rare ones, and for those near the gap.

    Returns how many it has put in `met`.
    """
    count = 0
    for row in range(len(starts)):
        _fetch_next(sales.user, starts, stops, row)
        _fetch_next(sales.day, starts, stops, row)
        _fetch_next(sales.novelty, starts, stops, row)
        for sale in range(unsigned(starts[row]), unsigned(stops[row])):
            prefetch(likeness, LIKENESS_COLUMNS * sales.user[sale])
        item, day = data.item[low + row], data.day[low + row]
        nearness = 0.05 + 0.75 ** float(sessions_from(data.session, gap.cut, low + row))
        weight = np.float32(nearness * (1 + gap.stands_for * sales.buyers[item]) ** -0.35)
        link = np.float32(1 + item)
        # It stores whatever the outcome, since a branch on these values would be hard to predict.
        for sale in range(unsigned(starts[row]), unsigned(stops[row])):
            user, share = unsigned(sales.user[sale]), weight * sales.novelty[sale]
            if user == gap.user:
                continue
            best, linked = likeness[user, LINK_WEIGHT], likeness[user, LINK]
            met[unsigned(count)] = user
            count += linked == 0
            likeness[user, LINK], likeness[user, LINK_WEIGHT] = (
                link if share > best else linked,
                max(share, best),
            )
            likeness[user, ALIKE] += share
            likeness[user, IN_STEP] += share * data.decay[unsigned(abs(sales.day[sale] - day)), 1]
    return count


@tight
def _collect(panel: Histories, met: Ints, likeness: Floats, found: Floats) -> None:
    """Move their rows to `found` [columns, met]. A long history makes a shopper less alike."""
    for place in range(unsigned(len(met))):
        user = unsigned(met[place])
        scale = np.float32(1) / np.sqrt(np.float32(panel.start[unsigned(user + 1)] - panel.start[user]))
        found[ALIKE, place] = likeness[user, ALIKE] * scale
        found[IN_STEP, place] = likeness[user, IN_STEP] * scale
        found[LINK, place] = likeness[user, LINK]
        for column in range(LIKENESS_COLUMNS):
            likeness[user, column] = 0


@tight
def _count_theirs(
    panel: Histories,
    gap: Gap,
    starts: Ints,
    stops: Ints,
    weights: Floats,
    links: Floats,
    tally: Tally,
    column: int,
) -> None:
    """Each neighbour's range of entries, at their weight."""
    counts, slots, touched, _ = tally
    stands_for = np.float32(gap.stands_for)
    for row in range(len(starts)):
        _fetch_next(panel.item, starts, stops, row)
        _fetch_next(panel.day, starts, stops, row)
        _fetch_next(panel.target, starts, stops, row)
        weight, link = weights[row], links[row]
        for entry in range(unsigned(starts[row]), unsigned(stops[row])):
            if not panel.target[entry]:
                continue
            slot = touch(slots, touched, panel.item[entry])
            days = unsigned(days_from(gap.first, gap.last, panel.day[entry]))
            for scale in range(c.SCALES):
                counts[unsigned(column + scale), slot] += weight * panel.decay[days, scale]
            if column == c.ALIKE:
                counts[c.ALIKE_SHOPPERS, slot] += panel.decay[days, 2] * stands_for
                best, cited = counts[c.REASON_WEIGHT, slot], counts[c.REASON_ITEM, slot]
                counts[c.REASON_WEIGHT, slot] = max(weight, best)
                counts[c.REASON_ITEM, slot] = link if weight > best else cited


@compiled
def count_adjacent(data: Histories, panel: Histories, sales: Sales, gap: Gap, tally: Tally) -> None:
    """Items that others took just after (or before) the items that border the gap."""
    low, high = around(gap.start, gap.cut, gap.stop, ADJACENT_ENTRIES)
    starts, stops = _sales_near(data, sales, low, high, _cap(ADJACENT_SALES, gap))
    for entry in range(low, high):
        _count_beside(panel, sales, gap, entry, starts[entry - low], stops[entry - low], tally)


@tight
def _count_beside(
    panel: Histories, sales: Sales, gap: Gap, own: int, start: int, stop: int, tally: Tally
) -> None:
    """The entries on either side of each of the sales start:stop of the item in the entry `own`."""
    counts, slots, touched, _ = tally
    found = gap.stands_for * (stop - start)
    weight = gap.stands_for * 0.7 ** abs(own + 0.5 - gap.cut) / np.sqrt(5 + found)
    earlier, later = (c.PRECEDES, c.FOLLOWS) if own < gap.cut else (c.FOLLOWS, c.PRECEDES)
    for sale in range(unsigned(start), unsigned(stop)):
        prefetch(panel.item, sales.entry[sale] - ADJACENT_REACH)
        prefetch(panel.item, sales.entry[sale] + ADJACENT_REACH)
        prefetch(panel.target, sales.entry[sale])
        prefetch(panel.start, sales.user[sale])
    for sale in range(unsigned(start), unsigned(stop)):
        user, theirs, share = sales.user[sale], sales.entry[sale], np.float32(weight * sales.novelty[sale])
        if user == gap.user:
            continue
        first, end = panel.start[unsigned(user)], panel.start[unsigned(user + 1)]
        for step in range(-ADJACENT_REACH, ADJACENT_REACH + 1):
            other = unsigned(theirs + step)
            if step and first <= other < end and panel.target[other]:
                slot = touch(slots, touched, panel.item[other])
                counts[unsigned(later if step > 0 else earlier), slot] += share / np.float32(abs(step))
