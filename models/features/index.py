"""The log, arranged for counting."""

from typing import NamedTuple

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints, offsets
from nightfill.models.data.interactions import Interactions
from nightfill.models.features.columns import HALF_LIVES, SCALES
from nightfill.models.features.compiling import compiled, tight

MAX_DAYS = 2**15
NEVER = MAX_DAYS - 1
DECAY = (0.5 ** (np.arange(MAX_DAYS)[:, None] / np.array(HALF_LIVES))).astype(np.float32)  # [days, scale]
DECAY[DECAY < 1e-12] = 0  # denormal numbers are slow


class Histories(NamedTuple):
    start: Ints
    user: Ints
    item: Ints
    day: Ints
    kind: Ints
    session: Ints
    target: Bools
    price: Floats
    decay: Floats


class Sales(NamedTuple):
    """Target entries by item, then day. A shopper's repeats add up to at most one, so no bot sets a trend."""

    start: Ints
    entry: Ints
    user: Ints
    day: Ints
    novelty: Floats  # 1 for a first purchase, less the sooner it is repeated, with the 45-day half-life
    before: Floats  # [sales, scale]: the decayed count up to and including this sale
    after: Floats  # the same, from this sale on
    running: Floats  # the count up to and including this sale
    buyers: Floats  # [items]
    interval: Floats  # [items]: the usual days between one buyer's purchases
    loyalty: Floats  # [items]
    context: Floats  # [items]: recent views and carts
    sorted_days: Ints  # of every sale
    items_by_day: Ints  # in that order
    novelty_by_day: Floats  # in that order, with the ten-day half-life
    prices: Floats  # [sales, 3]: the last price up to this sale, and its means over two and 45 days


class Words(NamedTuple):
    words: Ints  # [items, words], padded with 0. Renumbered without holes, to keep tables small
    lengths: Ints
    weights: Floats  # TF-IDF, of unit length
    start: Ints  # word w is in the items holders[start[w]:start[w + 1]]
    holders: Ints
    holder_weights: Floats


def histories(data: Interactions) -> Histories:
    entries = data.user, data.item, data.day, data.kind, data.session, data.target, data.price
    return Histories(data.start, *entries, DECAY)


def sales(data: Interactions) -> Sales:
    items, targets = len(data.catalog), np.flatnonzero(data.target)
    by_day = targets[_stable_order(data.day[targets] - data.day.min(initial=data.last_day))]
    order = _stable_order(data.item[by_day])
    entry = by_day[order]
    start = offsets(np.bincount(data.item[entry], minlength=items))
    user, day = data.user[entry], data.day[entry]
    # NumPy asks for huge pages and Numba does not. They make far-apart reads cheaper.
    (before, after), prices = np.zeros((2, len(day), SCALES), "f"), np.zeros((len(day), 3), "f")
    novelty, running, buyers, log_waits = _count(start, user, day, len(data.user_ids), DECAY, before, after)
    browsed = ~data.target
    context = np.bincount(data.item[browsed], DECAY[data.last_day - data.day[browsed], 1], items).astype("f")
    novelty_by_day = np.empty(len(order), np.float32)
    novelty_by_day[order] = novelty[:, 1]
    of_items = buyers, _intervals(log_waits, np.diff(start) - buyers), _loyalty(data, targets), context
    in_time = data.day[by_day], data.item[by_day], novelty_by_day
    _track_prices(start, day, data.price[entry], DECAY, prices)
    of_sales = entry, user, day, novelty[:, 2].copy(), before, after, running
    return Sales(start, *of_sales, *of_items, *in_time, prices)


def _intervals(log_waits: Floats, rebuys: Floats) -> Floats:
    """Geometric means, which count the whole shop's as two rebuys more. Zero where nobody rebuys."""
    usual = log_waits.sum() / max(1, float(rebuys.sum()))
    return np.asarray(np.exp((log_waits + 2 * usual) / (rebuys + 2)) * rebuys.any(), np.float32)


def _loyalty(data: Interactions, targets: Ints) -> Floats:
    """The smoothed share of each item's sales that were repeated on the shopper's next visit."""
    entry = targets[_stable_order(data.item[targets])]
    item, session = data.item[entry], data.session[entry]
    returned = session < data.session[data.start[data.user[entry] + 1] - 1]
    repeated = returned & (np.roll(item, -1) == item) & (np.roll(session, -1) == session + 1)
    weight, items = DECAY[(data.last_day - data.day[entry]) // 2, 2], len(data.catalog)
    repeats, returns = (np.bincount(item, weight * counted, items) for counted in (repeated, returned))
    return np.asarray((repeats + 1) / (returns + 8), np.float32)


def trend(data: Interactions, sold: Sales) -> Floats:
    """Each item's buyers, with a half-life of ten days; older sales only break ties."""
    items = np.flatnonzero(np.diff(sold.start))
    latest = sold.start[items + 1] - 1
    decayed = sold.before[latest] * DECAY[data.last_day - sold.day[latest]]
    scores = np.zeros(len(data.catalog), np.float32)
    scores[items] = decayed[:, 1] + 1e-3 * decayed[:, 3]
    return scores


def words(table: Ints, known: Bools) -> Words:
    used = np.cumsum(np.bincount(table.ravel(), minlength=1)[1:] > 0, dtype=np.int32)
    lengths = np.count_nonzero(table, axis=1).astype(np.int8)
    table = np.insert(used, 0, 0)[table]
    item, slot = np.nonzero(table * known[:, None])
    word = table[item, slot]
    holders = np.bincount(word, minlength=table.max(initial=0) + 1)
    weights = np.log((1 + known.sum()) / (1 + holders[table])).astype("f") * (table > 0)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-6)
    order = _stable_order(word)
    return Words(table, lengths, weights, offsets(holders), item[order], weights[item, slot][order])


@compiled
def _stable_order(keys: Ints) -> Ints:
    """A counting sort."""
    stop = np.zeros(keys.max() + 1 if len(keys) else 0, np.int64)
    for key in keys:
        stop[key] += 1
    stop, order = np.cumsum(stop), np.empty(len(keys), np.int64)
    for index in range(len(keys) - 1, -1, -1):
        stop[keys[index]] -= 1
        order[stop[keys[index]]] = index
    return order


@compiled
def _count(
    start: Ints, user: Ints, day: Ints, users: int, decay: Floats, before: Floats, after: Floats
) -> tuple[Floats, ...]:
    novelty = np.zeros((len(day), SCALES), np.float32)
    running, (buyers, log_waits) = np.zeros(len(day), np.float32), np.zeros((2, len(start) - 1), np.float32)
    latest = np.full(users, -1)
    for item in range(len(start) - 1):
        first, stop, total = start[item], start[item + 1], 0.0
        for sale in range(first, stop):
            previous, latest[user[sale]] = latest[user[sale]], sale
            buyers[item] += previous < first
            repeated = day[sale] - day[previous] if previous >= first else NEVER
            log_waits[item] += np.log(repeated) if previous >= first else 0
            waited = day[sale] - day[sale - 1] if sale > first else NEVER
            for scale in range(SCALES):
                novelty[sale, scale] = 1 - decay[repeated, scale]
                before[sale, scale] = novelty[sale, scale] + before[sale - 1, scale] * decay[waited, scale]
            total += novelty[sale, 2]
            running[sale] = total
        for sale in range(stop - 1, first - 1, -1):
            for scale in range(SCALES):
                later = (
                    after[sale + 1, scale] * decay[day[sale + 1] - day[sale], scale] if sale + 1 < stop else 0
                )
                after[sale, scale] = novelty[sale, scale] + later
    return novelty, running, buyers, log_waits


@tight
def _track_prices(start: Ints, day: Ints, price: Floats, decay: Floats, prices: Floats) -> None:
    for item in range(len(start) - 1):
        last = recent = usual = recent_weight = usual_weight = 0.0
        then = 0
        for sale in range(start[item], start[item + 1]):
            if price[sale]:
                waited = min(day[sale] - then, NEVER)
                then, last = day[sale], price[sale]
                recent_weight = 1 + recent_weight * decay[waited, 0]
                usual_weight = 1 + usual_weight * decay[waited, 2]
                recent += (last - recent) / recent_weight
                usual += (last - usual) / usual_weight
            prices[sale, 0], prices[sale, 1], prices[sale, 2] = last, recent, usual
