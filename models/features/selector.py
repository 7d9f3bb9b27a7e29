"""The candidate selector: the few hundred items of a gap that are worth scoring."""

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.features import columns as c
from nightfill.models.features.compiling import compiled, tight, unsigned
from nightfill.models.features.tally import Tally, largest, touch

CANDIDATES = 384
# Each column in turn adds its best items that are not yet candidates. Best sellers fill what is left.
# With fewer candidates, the quotas shrink in proportion.
QUOTAS = (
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


@compiled
def select_candidates(
    tally: Tally, own: int, most: int, suggested: Ints, trending: Ints, allowed: Bools, repeats: bool
) -> Ints:
    """That many items at `most`: the `suggested`, then each column's quota, then the `trending`.

    The shopper's `own` items have the first slots.
    """
    counts, chosen = tally.counts, np.empty(most, np.int64)
    count = _admit(tally, chosen, 0, suggested, allowed, repeats)
    pool = tally.touched[1 : tally.touched[0] + 1]
    still_open, worth = np.empty(len(pool), np.float32), np.empty(len(pool), np.float32)
    for place in range(unsigned(len(pool))):
        still_open[place] = _is_open(counts, unsigned(place + 1), allowed[unsigned(pool[place])], repeats)
    for column, quota in QUOTAS:
        room = min(quota * most // CANDIDATES, most - count)
        reach, counted = own if column < c.OWN else len(pool), counts[column][1:]
        for place in range(unsigned(reach)):
            worth[place] = counted[place] * still_open[place]
        best = largest(worth[:reach], room)
        still_open[best] = 0
        count = _admit(tally, chosen, count, pool[best], allowed, repeats)
        if count == most:
            break
    return chosen[: _admit(tally, chosen, count, trending, allowed, repeats)]


@tight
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


@tight
def _is_open(counts: Floats, slot: int, allowed: bool, repeats: bool) -> bool:
    return bool(allowed & (counts[c.CHOSEN, slot] == 0) & (repeats | (counts[c.OWN_COUNT, slot] == 0)))
