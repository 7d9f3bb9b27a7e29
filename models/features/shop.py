"""What the whole shop was taking around the gap."""

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.features import columns as c
from nightfill.models.features.compiling import compiled, prefetch, tight
from nightfill.models.features.index import Sales
from nightfill.models.features.prices import describe_prices
from nightfill.models.features.tally import Gap, Tally, around, first_from, firsts_from, touch

TRAFFIC_SAMPLE = 1500
COUNTS = (*range(c.SHOP_BEFORE, c.SHOP_INSIDE + 1), c.SHOP_BUYERS, c.SHOP_CONTEXT, c.SHOP_EVE)


@compiled
def sample_traffic(sales: Sales, gap: Gap, tally: Tally) -> None:
    """Count an even sample of the sales in and near the gap, to find what was trending then."""
    counts, slots, touched, facts = tally
    total = len(sales.sorted_days)
    start = first_from(sales.sorted_days, 0, total, gap.first - 5)
    stop = first_from(sales.sorted_days, 0, total, gap.last + 6)
    facts[c.GAP_TRAFFIC] = gap.stands_for * (stop - start) / (11 + gap.last - gap.first)
    start, stop = around(0, (start + stop) // 2, total, max(stop - start, TRAFFIC_SAMPLE // 3))
    step = 1 + (stop - start) // TRAFFIC_SAMPLE
    # Copied first, so that the far-apart reads overlap.
    items, novelty = sales.items_by_day[start:stop:step].copy(), sales.novelty_by_day[start:stop:step].copy()
    for place, item in enumerate(items):
        counts[c.TRAFFIC, touch(slots, touched, item)] += novelty[place]


@compiled
def describe_sales(sales: Sales, decay: Floats, gap: Gap, items: Ints, out: Floats) -> None:
    """What is the same for every shopper with a gap on those days."""
    starts, stops = sales.start[items], sales.start[items + 1]
    is_open = len(sales.sorted_days) > 0 and gap.first > sales.sorted_days[-1]
    insides = stops if is_open else firsts_from(sales.day, starts, stops, gap.first)
    afters = firsts_from(sales.day, insides, stops, gap.last + 1)
    _describe_sales(sales, decay, gap, items, insides, afters, out)
    describe_prices(sales, items, afters, out)


@tight
def _describe_sales(
    sales: Sales, decay: Floats, gap: Gap, items: Ints, insides: Ints, afters: Ints, out: Floats
) -> None:
    """`insides` and `afters` have each item's first sale from the gap's start, and after its end."""
    for row in range(len(items)):
        prefetch(sales.before, c.SCALES * (insides[row] - 1))
        prefetch(sales.after, c.SCALES * afters[row])
        prefetch(sales.running, insides[row] - 1)
        prefetch(sales.running, afters[row] - 1)
    for row, item in enumerate(items):
        start, inside, after, stop = sales.start[item], insides[row], afters[row], sales.start[item + 1]
        if inside > start:
            days = gap.first - sales.day[inside - 1]
            out[row, c.SHOP_DAYS_SINCE] = days
            if days == 1:
                out[row, c.SHOP_EVE] = inside - first_from(sales.day, start, inside, gap.first - 1)
            for scale in range(c.SCALES):
                out[row, c.SHOP_BEFORE + scale] = sales.before[inside - 1, scale] * decay[days, scale]
        if after < stop:
            days = sales.day[after] - gap.last
            out[row, c.SHOP_DAYS_UNTIL] = days
            for scale in range(c.SCALES):
                out[row, c.SHOP_AFTER + scale] = sales.after[after, scale] * decay[days, scale]
        if after > start:
            earlier = sales.running[inside - 1] if inside > start else 0
            out[row, c.SHOP_INSIDE] = sales.running[after - 1] - earlier
            out[row, c.SHOP_AGE] = 1 + gap.last - sales.day[start]
        buyers = sales.buyers[item]
        out[row, c.SHOP_BUYERS] = buyers
        out[row, c.SHOP_REBUYS] = min(3, (stop - start - buyers + 0.5) / (buyers + 5))
        out[row, c.SHOP_LOYALTY] = sales.loyalty[item]
        out[row, c.SHOP_INTERVAL] = sales.interval[item]
        out[row, c.SHOP_CONTEXT] = sales.context[item]
        if gap.stands_for != 1:
            for column in COUNTS:
                out[row, column] *= gap.stands_for


@tight
def describe_waits(sales: Sales, gap: Gap, items: Ints, out: Floats) -> None:
    """How each item sold when the shopper last took it, and how far their wait has run. At 1 it is due."""
    for row, item in enumerate(items):
        since = out[row, c.OWN_DAYS_SINCE]
        if since:
            start, stop = sales.start[item], sales.start[item + 1]
            then = first_from(sales.day, start, stop, gap.first + 2 - int(since)) - 1
            out[row, c.SHOP_THEN] = gap.stands_for * sales.before[then, 1] if then >= start else 0
            waited = since + (gap.last - gap.first) / 2
            for due, interval in ((c.OWN_DUE, c.OWN_INTERVAL), (c.SHOP_DUE, c.SHOP_INTERVAL)):
                out[row, due] = waited / out[row, interval] if out[row, interval] else 0
