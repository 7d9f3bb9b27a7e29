"""What shoppers who took the same items took. Every loop is capped, so a gap's cost is bounded."""

import numpy as np

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.features import columns as c
from nightfill.models.features.index import Histories, Sales, compiled
from nightfill.models.features.tally import (
    Gap,
    Tally,
    around,
    days_from,
    first_from,
    largest,
    sessions_from,
    touch,
    unsigned,
)

OWN_ENTRIES, SALES_PER_ITEM, NEIGHBOURS, NEIGHBOUR_ENTRIES = 150, 200, 120, 120
ADJACENT_ENTRIES, ADJACENT_SALES, ADJACENT_REACH = 10, 80, 4

# The columns of the working table of shoppers.
ALIKE, IN_STEP, LINK, LINK_WEIGHT = range(4)
LIKENESS_COLUMNS = 4


@compiled
def count_neighbours(
    data: Histories, panel: Histories, sales: Sales, gap: Gap, tally: Tally, likeness: Floats
) -> None:
    counts, slots, touched, facts = tally
    met = _meet(data, sales, gap, likeness)
    for kind, column, total in ((ALIKE, c.ALIKE, c.GAP_ALIKE), (IN_STEP, c.IN_STEP, c.GAP_IN_STEP)):
        weights = np.empty(len(met), np.float32)
        for place, user in enumerate(met):
            weights[place] = likeness[user, kind] / np.sqrt(panel.start[user + 1] - panel.start[user])
        chosen = largest(weights, _cap(NEIGHBOURS, gap))
        whole = np.float32(np.sum(weights[chosen] ** 1.5))
        facts[total] = whole * gap.stands_for
        for place in chosen:
            user, weight = met[place], np.float32(weights[place] ** 1.5 / (whole + 1e-12))
            start, stop = panel.start[user], panel.start[user + 1]
            middle = first_from(panel.day, start, stop, (gap.first + gap.last) // 2)
            start, stop = around(start, middle, stop, NEIGHBOUR_ENTRIES)
            link, stands_for = likeness[user, LINK], np.float32(gap.stands_for)
            for entry in range(unsigned(start), unsigned(stop)):
                if not panel.target[entry]:
                    continue
                slot = touch(slots, touched, panel.item[entry])
                decay = data.decay[unsigned(days_from(gap.first, gap.last, panel.day[entry]))]
                for scale in range(c.SCALES):
                    counts[unsigned(column + scale), slot] += weight * decay[scale]
                if kind == ALIKE:
                    counts[c.ALIKE_SHOPPERS, slot] += decay[2] * stands_for
                    best, cited = counts[c.REASON_WEIGHT, slot], counts[c.REASON_ITEM, slot]
                    counts[c.REASON_WEIGHT, slot] = max(weight, best)
                    counts[c.REASON_ITEM, slot] = link if weight > best else cited
    for user in met:
        for column in range(LIKENESS_COLUMNS):
            likeness[user, column] = 0


@compiled
def _cap(most: int, gap: Gap) -> int:
    return max(1, int(most / gap.stands_for))


@compiled
def _meet(data: Histories, sales: Sales, gap: Gap, likeness: Floats) -> Ints:
    """Weigh other shoppers by shared items: more for rare ones, and for those near the gap."""
    met, count = np.empty(OWN_ENTRIES * _cap(SALES_PER_ITEM, gap), np.int32), 0
    low, high = around(gap.start, gap.cut, gap.stop, OWN_ENTRIES)
    for entry in range(low, high):
        item = data.item[entry]
        start, stop = sales.start[item], sales.start[item + 1]
        nearness = 0.05 + 0.75 ** float(sessions_from(data.session, gap.cut, entry))
        weight = np.float32(nearness * (1 + gap.stands_for * sales.buyers[item]) ** -0.35)
        middle = first_from(sales.day, start, stop, data.day[entry])
        start, stop = around(start, middle, stop, _cap(SALES_PER_ITEM, gap))
        day, link = data.day[entry], np.float32(1 + item)
        # It stores whatever the outcome, since a branch on these values would be hard to predict.
        for sale in range(unsigned(start), unsigned(stop)):
            user, share = unsigned(sales.user[sale]), weight * sales.novelty[sale, 2]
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
    return met[:count]


@compiled
def count_adjacent(data: Histories, panel: Histories, sales: Sales, gap: Gap, tally: Tally) -> None:
    """Items that others took just after (or before) the items that border the gap."""
    counts, slots, touched, _ = tally
    low, high = around(gap.start, gap.cut, gap.stop, ADJACENT_ENTRIES)
    for entry in range(low, high):
        toward = 1 if entry < gap.cut else -1
        start, stop = sales.start[data.item[entry]], sales.start[data.item[entry] + 1]
        middle = first_from(sales.day, start, stop, data.day[entry])
        start, stop = around(start, middle, stop, _cap(ADJACENT_SALES, gap))
        found = gap.stands_for * (stop - start)
        weight = gap.stands_for * 0.7 ** abs(entry + 0.5 - gap.cut) / np.sqrt(5 + found)
        # Copied first, so that the far-apart reads overlap.
        users, entries = sales.user[start:stop], sales.entry[start:stop]
        firsts, stops = panel.start[users], panel.start[users + 1]
        for place, theirs in enumerate(entries):
            if users[place] == gap.user:
                continue
            share = np.float32(weight * sales.novelty[start + place, 2])
            for other in range(
                max(firsts[place], theirs - ADJACENT_REACH), min(stops[place], theirs + ADJACENT_REACH + 1)
            ):
                if other != theirs and panel.target[unsigned(other)]:
                    column = c.FOLLOWS if (other - theirs) * toward > 0 else c.PRECEDES
                    slot = touch(slots, touched, panel.item[unsigned(other)])
                    counts[column, slot] += share / np.float32(abs(other - theirs))
