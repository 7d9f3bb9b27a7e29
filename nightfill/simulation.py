"""A seeded, simulated shop for the demo, the tests and the benchmarks.

Shoppers make trips. Each pick on a trip is a staple bought again, the companion of the pick before
it, an item from a favourite shelf, or whatever sells that week. Some trips go to other shops:
the log omits them, and `Shop.purchases_elsewhere` gives them as ground truth.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from nightfill.errors import NightfillError
from nightfill.progress import track

Ints = NDArray[np.int64]

SHOPPERS, ITEMS, DAYS, LAST_DAY = 2_000, 600, 180, date(2025, 6, 30)

PRODUCTS = {
    "Coffee": ("Espresso Beans", "Filter Roast", "Cold Brew", "Decaf Blend"),
    "Tea": ("Green Tea", "Breakfast Tea", "Chai", "Herbal Infusion"),
    "Pantry": ("Olive Oil", "Honey", "Granola", "Pasta"),
    "Bath": ("Soap", "Shampoo", "Hand Cream", "Bath Salts"),
    "Pets": ("Dog Biscuits", "Cat Treats", "Bird Seed", "Chew Sticks"),
    "Kitchen": ("Skillet", "Mixing Bowl", "Chef's Knife", "Kettle"),
    "Garden": ("Trowel", "Planter", "Watering Can", "Pruners"),
    "Stationery": ("Notebook", "Fountain Pen", "Desk Tray", "Sketchbook"),
    "Outdoors": ("Flask", "Lantern", "Daypack", "Hammock"),
    "Living": ("Cushion", "Throw", "Vase", "Table Lamp"),
}
CONSUMABLE_CATEGORIES = 5  # the first five are used up and bought again
BRANDS = ("Alder", "Brook", "Cobble", "Dune", "Ember", "Fern", "Gale", "Heath")
ITEMS_PER_SHELF = 20  # a shelf is one brand's range in one category

STAPLE, COMPANION, FAVOURITE, BESTSELLER = range(4)
MOTIVE_SHARES = (0.2, 0.25, 0.4, 0.15)
DAYS_BETWEEN_TRIPS = 23
ELSEWHERE_SHARE = 0.25
BROWSED_SHARE, VIEWED_SHARE, CARTED_SHARE = 0.3, 0.7, 0.5
KINDS = ("view", "cart", "purchase")
SHOPPER_DAYS_PER_CHUNK = 5_000_000  # about 800,000 events


@dataclass(frozen=True)
class Shop:
    shoppers: int = SHOPPERS
    items: int = ITEMS
    days: int = DAYS
    last_day: date = LAST_DAY
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.shoppers, self.items, self.days) < 1 or self.seed < 0:
            raise NightfillError("A simulated shop needs a shopper, an item, a day and a seed of 0 or more.")

    @cached_property
    def catalog(self) -> pa.Table:
        categories = list(PRODUCTS)
        titles, departments = [], []
        for item in range(self.items):
            shelf, slot = divmod(item, ITEMS_PER_SHELF)
            brand, category = divmod(shelf, len(categories))
            products = PRODUCTS[categories[category]]
            titles.append(f"{BRANDS[brand % len(BRANDS)]} {products[slot % len(products)]} No. {item + 1}")
            departments.append(categories[category])
        return pa.table(
            {
                "item_id": _ids("item-", np.arange(self.items)),
                "title": titles,
                "category": departments,
                "available": np.ones(self.items, bool),
            }
        )

    def logs(self) -> Iterator[pa.Table]:
        """What the shop sees, in the native layout, one table for each chunk of shoppers."""
        return (self._events(chunk, elsewhere=False) for chunk in track(self._chunks, "Simulating"))

    def purchases_elsewhere(self) -> Iterator[pa.Table]:
        """What the same shoppers bought in other shops."""
        for chunk in self._chunks:
            yield self._events(chunk, elsewhere=True).filter(pc.field("event") == "purchase")

    @property
    def _chunks(self) -> list[range]:
        size = max(1, SHOPPER_DAYS_PER_CHUNK // self.days)
        return [range(first, min(first + size, self.shoppers)) for first in range(0, self.shoppers, size)]

    @cached_property
    def _demand(self) -> NDArray[np.float64]:
        """Running total of demand over (week, item), so that one search draws from any run of items."""
        rng = np.random.default_rng([self.seed, 0])
        weeks = np.arange(self.days // 7 + 1)[:, None]
        appeal = rng.lognormal(0, 1, self.items)
        peak = rng.uniform(0, len(weeks), self.items)
        craze = np.where(rng.random(self.items) < 0.2, 8, 0) * np.exp(-(((weeks - peak) / 2) ** 2))
        return np.concatenate([[0], np.cumsum(appeal * (1 + craze))])

    def _draw(self, rng: np.random.Generator, day: Ints, shelf: Ints | None = None) -> Ints:
        """An item for each day, by that week's demand, from the given shelves or the whole shop."""
        week = day // 7 * self.items
        first = 0 if shelf is None else shelf * ITEMS_PER_SHELF
        end = self.items if shelf is None else np.minimum(first + ITEMS_PER_SHELF, self.items)
        point = rng.uniform(self._demand[week + first], self._demand[week + end])
        order, found = np.argsort(point), np.empty_like(day)  # searching in order spares the cache
        found[order] = np.searchsorted(self._demand, point[order], side="right") - 1
        return np.asarray(np.minimum(found - week, end - 1))

    def _trips(self, rng: np.random.Generator, shoppers: int) -> tuple[Ints, Ints]:
        """The shopper and the day of each trip, in that order."""
        keenness = rng.gamma(2, 0.5, shoppers)
        joined = np.maximum(0, rng.integers(-3 * self.days, self.days, shoppers))
        trips = 1 + rng.poisson(keenness * (self.days - joined) / DAYS_BETWEEN_TRIPS)
        shopper = np.repeat(np.arange(shoppers), trips)
        return np.divmod(np.unique(shopper * self.days + rng.integers(joined[shopper], self.days)), self.days)

    def _picks(self, rng: np.random.Generator, shopper: Ints, day: Ints) -> Ints:
        """The item of each pick. Picks come ordered by shopper and time."""
        shoppers, shelves = int(shopper[-1]) + 1, np.arange(-(-self.items // ITEMS_PER_SHELF))
        favourites = rng.choice(shelves, (shoppers, 2))
        consumables = shelves[shelves % len(PRODUCTS) < CONSUMABLE_CATEGORIES]
        staples = self._draw(rng, np.zeros(shoppers, np.int64), rng.choice(consumables, shoppers))

        motive = rng.choice(len(MOTIVE_SHARES), len(shopper), p=MOTIVE_SHARES)
        motive[(motive == COMPANION) & _starts(shopper)] = FAVOURITE
        shelf = favourites[shopper, (rng.random(len(shopper)) < 0.3).astype(int)]
        item = np.select(
            [motive == STAPLE, motive == BESTSELLER],
            [staples[shopper], self._draw(rng, day)],
            self._draw(rng, day, shelf),
        )
        # An item's companion is the next on its shelf, so a run of companions walks along the shelf.
        pick = np.arange(len(item))
        leader = np.maximum.accumulate(np.where(motive == COMPANION, 0, pick))
        first = item[leader] // ITEMS_PER_SHELF * ITEMS_PER_SHELF
        width = np.minimum(ITEMS_PER_SHELF, self.items - first)
        return np.asarray(first + (item[leader] - first + pick - leader) % width)

    def _events(self, chunk: range, *, elsewhere: bool) -> pa.Table:
        rng = np.random.default_rng([self.seed, 1, chunk.start])
        shopper, day = self._trips(rng, len(chunk))
        away = (rng.random(len(day)) < ELSEWHERE_SHARE) & ~_starts(shopper)
        opened = day * 86_400 + rng.integers(8 * 3_600, 21 * 3_600, len(day))

        trip = np.repeat(np.arange(len(day)), 1 + rng.poisson(1.6, len(day)))
        item = self._picks(rng, shopper[trip], day[trip])
        picked = opened[trip] + 180 * (np.arange(len(trip)) - np.searchsorted(trip, trip))

        browsed = rng.random(len(trip)) < BROWSED_SHARE
        viewed = rng.random(len(trip)) < VIEWED_SHARE
        carted = rng.random(len(trip)) < CARTED_SHARE
        happened = np.stack([browsed | viewed, ~browsed & carted, ~browsed], axis=1)  # (picks, KINDS)
        pick, kind = np.nonzero(happened & (away[trip] == elsewhere)[:, None])
        first_day = np.datetime64(self.last_day, "D") - np.timedelta64(self.days - 1, "D")
        return pa.table(
            {
                "user_id": _ids("shopper-", chunk.start + shopper[trip[pick]]),
                "item_id": self.catalog["item_id"].take(item[pick]),
                "timestamp": first_day.astype("datetime64[us]") + (picked[pick] + 45 * kind).astype("m8[s]"),
                "event": pa.array(KINDS).take(kind),
            }
        )


def write_shop(
    inbox: Path,
    catalog: Path,
    *,
    shoppers: int = SHOPPERS,
    items: int = ITEMS,
    days: int = DAYS,
    last_day: date = LAST_DAY,
    seed: int = 0,
) -> None:
    """Write the log and the catalog into these two folders. One seed always gives the same bytes."""
    shop = Shop(shoppers, items, days, last_day, seed)
    for folder in (inbox, catalog):
        folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(shop.catalog, catalog / "simulated-items.parquet")
    for number, log in enumerate(shop.logs()):
        pq.write_table(log, inbox / f"simulated-events-{number:04}.parquet")


def _starts(shopper: Ints) -> NDArray[np.bool_]:
    return np.asarray(np.diff(shopper, prepend=-1) != 0)


def _ids(prefix: str, numbers: Ints) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pc.utf8_lpad(pa.array(numbers + 1).cast("string"), 4, "0"), "")
