"""What was paid for an item around the gap. A catalog has only today's price, which no past day may see."""

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.features import columns as c
from nightfill.models.features.compiling import tight
from nightfill.models.features.index import Sales


@tight
def describe_prices(sales: Sales, items: Ints, afters: Ints, out: Floats) -> None:
    """`afters` has each item's first sale after the gap."""
    for row, item in enumerate(items):
        start, stop = sales.start[item], sales.start[item + 1]
        if start == stop or not sales.prices[stop - 1, 0]:
            continue
        sale = max(start, afters[row] - 1)
        last, recent, usual = sales.prices[sale, 0], sales.prices[sale, 1], sales.prices[sale, 2]
        if not recent:
            continue
        out[row, c.PRICE] = recent
        out[row, c.DISCOUNT], out[row, c.LAST_DISCOUNT] = _cheaper(recent, usual), _cheaper(last, usual)


@tight
def compare_prices(out: Floats) -> None:
    """Each candidate's with what the shopper has paid, for it and in general."""
    for row in range(len(out)):
        price, paid, usual = out[row, c.PRICE], out[row, c.OWN_PRICE], out[row, c.GAP_PRICE]
        if price and paid:
            out[row, c.OWN_DISCOUNT] = _cheaper(price, paid)
        if price and usual:
            out[row, c.PRICE_DISTANCE] = max(price / usual, usual / price)


@tight
def _cheaper(price: float, other: float) -> float:
    """The ratio, magnified: a tenth off is much for a price, and little for the scorer's logarithms."""
    return min(max(other / price, 0.6), 1.7) ** 6
