"""The items that go with an item, counted over baskets and over shoppers, and matched by their words."""

from typing import NamedTuple, Self

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints, offsets
from nightfill.models.features.compiling import compiled, tight
from nightfill.models.features.index import DECAY, Words
from nightfill.models.features.tally import around, largest, touch
from nightfill.models.features.text import overlap

# Of either kind of group: three half-lives, then small groups, neighbouring entries and near days count more.
RECENT, SEASON, EVER, SMALL, ADJACENT, SOON = range(PER_KIND := 6)
BASKETS, SHOPPERS, TITLE, CATEGORY = 0, PER_KIND, 2 * PER_KIND, 2 * PER_KIND + 1
COLUMNS = CHOSEN = CATEGORY + 1
PARTNERS, READ_GROUPS, READ_ENTRIES, READ_HOLDERS = 112, 300, 120, 300
# Each column in turn adds its best items, by the count times this power of the item's popularity.
QUOTAS = (
    (BASKETS + SEASON, 0.0, 32),
    (BASKETS + EVER, -0.5, 8),
    (SHOPPERS + EVER, -0.5, 16),
    (SHOPPERS + SEASON, 0.0, 8),
    (TITLE, 0.05, 14),
    (CATEGORY, 0.2, 10),
)


class Groups(NamedTuple):
    """Entries in time order within their groups, which are baskets or shoppers."""

    group: Ints
    item: Ints
    day: Ints
    weight: Floats
    group_start: Ints
    item_start: Ints  # item i has the entries by_item[item_start[i]:item_start[i + 1]], oldest first
    by_item: Ints
    decay: Floats  # [days, scale]

    @classmethod
    def of(cls, group: Ints, item: Ints, day: Ints, weight: Floats, items: int) -> Self:
        order = np.argsort((group.astype(np.int64) << 20) + day, kind="stable")
        group, item, day = (column[order].astype(np.int32) for column in (group, item, day))
        by_item = np.argsort((item.astype(np.int64) << 20) + day, kind="stable")
        starts = offsets(np.bincount(group)), offsets(np.bincount(item, minlength=items))
        return cls(group, item, day, weight[order].astype("f"), *starts, by_item, DECAY)


@compiled
def find_partners(
    baskets: Groups,
    shoppers: Groups,
    titles: Words,
    categories: Words,
    tonight: int,
    popularity: Floats,
    trending: Ints,
    allowed: Bools,
    anchors: Ints,
) -> tuple[Ints, Floats]:
    """Each anchor's candidates [anchors, PARTNERS], padded with -1, and their COLUMNS."""
    partners = np.full((len(anchors), PARTNERS), -1, np.int32)
    out = np.zeros((len(anchors), PARTNERS, COLUMNS), np.float32)
    counts = np.zeros((len(allowed) + 1, COLUMNS + 1), np.float32)
    slots, touched = np.zeros(len(allowed) + 1, np.int32), np.zeros(len(allowed) + 1, np.int32)
    for row, anchor in enumerate(anchors):
        counts[touch(slots, touched, anchor), CHOSEN] = 1
        _count(baskets, anchor, tonight, BASKETS, counts, slots, touched)
        _count(shoppers, anchor, tonight, SHOPPERS, counts, slots, touched)
        # An item that has never sold has only its words, so they are followed much further.
        holders = READ_HOLDERS * (1 if baskets.item_start[anchor + 1] > baskets.item_start[anchor] else 20)
        _match(titles, anchor, holders, TITLE, counts, slots, touched)
        _match(categories, anchor, READ_HOLDERS, CATEGORY, counts, slots, touched)
        chosen = _select(counts, slots, touched, popularity, trending, allowed)
        for place, item in enumerate(chosen):
            partners[row, place], out[row, place] = item, counts[slots[item], :COLUMNS]
            out[row, place, TITLE] = overlap(titles, anchor, item)[1]
            out[row, place, CATEGORY] = overlap(categories, anchor, item)[1]
        for item in touched[1 : touched[0] + 1]:
            slots[item] = 0
        counts[: touched[0] + 1], touched[0] = 0, 0
    return partners, out


@tight
def _count(
    groups: Groups, anchor: int, tonight: int, first: int, counts: Floats, slots: Ints, touched: Ints
) -> None:
    stop = groups.item_start[anchor + 1]
    for own in groups.by_item[max(groups.item_start[anchor], stop - READ_GROUPS) : stop]:
        start, end = groups.group_start[groups.group[own]], groups.group_start[groups.group[own] + 1]
        dilution = (end - start) ** -0.5
        low, high = around(start, own, end, READ_ENTRIES)
        for entry in range(low, high):
            slot, age = touch(slots, touched, groups.item[entry]), tonight - groups.day[entry]
            weight = groups.weight[own] * groups.weight[entry] * dilution
            for scale in (RECENT, SEASON, EVER):
                counts[slot, first + scale] += weight * groups.decay[age, 1 + scale]
            counts[slot, first + SMALL] += weight * dilution * groups.decay[age, 2]
            weight *= groups.decay[age, 3]
            counts[slot, first + ADJACENT] += weight / (dilution * (1 + abs(entry - own)))
            counts[slot, first + SOON] += weight * groups.decay[abs(groups.day[entry] - groups.day[own]), 1]


@tight
def _match(
    text: Words, anchor: int, holders: int, column: int, counts: Floats, slots: Ints, touched: Ints
) -> None:
    for own in range(text.lengths[anchor]):
        word = text.words[anchor, own]
        for place in range(text.start[word], min(text.start[word + 1], text.start[word] + holders)):
            match = text.weights[anchor, own] * text.holder_weights[place]
            counts[touch(slots, touched, text.holders[place]), column] += match


@compiled
def _select(
    counts: Floats, slots: Ints, touched: Ints, popularity: Floats, trending: Ints, allowed: Bools
) -> Ints:
    """`popularity` is [QUOTAS, items], already raised to each one's power."""
    chosen, count, pool = np.empty(PARTNERS, np.int32), 0, touched[1 : touched[0] + 1]
    worth = np.empty(len(pool), np.float32)
    for number, (column, _, quota) in enumerate(QUOTAS):
        for place, item in enumerate(pool):
            is_open = allowed[item] * (1 - counts[place + 1, CHOSEN])
            worth[place] = counts[place + 1, column] * popularity[number, item] * is_open
        for place in largest(worth, quota):
            counts[place + 1, CHOSEN], chosen[count], count = 1, pool[place], count + 1
    for item in trending:
        if count == PARTNERS:
            break
        if not counts[slots[item], CHOSEN]:
            chosen[count], count = item, count + 1
    return chosen[:count]
