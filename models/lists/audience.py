"""Each shopper's chance of buying any of some items in the next four weeks."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.data.interactions import PURCHASE, Interactions
from nightfill.models.features import index
from nightfill.models.features.columns import HALF_LIVES
from nightfill.models.features.index import DECAY
from nightfill.models.lists.records import Records
from nightfill.models.ranking.correction import Correction, poisson_misfit

HORIZON, FEATURES = 28, 25
NIGHTS, CAMPAIGNS, SHOPPERS = 8, 240, 150  # that it learns from: a week apart, in all, and of each kind
MAX_ENTRIES, MEAN_AGES = 1_000_000, np.array(HALF_LIVES[2:]) / np.log(2)


class Shoppers:
    """What a log says of its shoppers by some night, whatever the campaign."""

    def __init__(self, data: Interactions, night: int) -> None:
        self.data, records, self.decay = data, Records(data), DECAY[night - data.day]
        bought = data.kind == PURCHASE
        self.bought = [records.summed(bought, self.decay[:, scale]) for scale in (1, 2, 3)]
        self.browsed, self.last_bought = records.summed(~bought, self.decay[:, 1]), records.last_bought
        self.night, opens, count = night, data.opens_session, len(data.user_ids)
        self.trips = np.column_stack([np.bincount(data.user[opens], at, count) for at in self.decay[opens].T])
        self.lines = np.bincount(data.user[bought], self.decay[bought, 3], count)
        ends = np.stack([data.start[1:] - 1, data.start[:-1]]).clip(0, len(data) - 1)
        self.days_away, self.age = 1 + night - data.day[ends]

    @cached_property
    def holdings(self) -> sparse.csr_array:
        return self.bought[2].minimum(1)

    @cached_property
    def words(self) -> list[sparse.csr_array]:
        catalog, known = self.data.catalog, np.ones(len(self.data.catalog), bool)
        tables = (index.words(table, known) for table in (catalog.title_words, catalog.category_words))
        return [
            sparse.csc_array((t.holder_weights, t.holders, t.start), (len(known), len(t.start) - 1)).tocsr()
            for t in tables
        ]


class Campaign:
    """What the panel says of the items on offer."""

    def __init__(self, panel: Shoppers, offered: Bools) -> None:
        self.offered, data, chosen = offered, panel.data, offered.astype("f")
        # Counts grow for as long as a log is young. Divided by this, they mean the same on every night.
        self.span = 1 + panel.night - int(data.day.min(initial=panel.night))
        self.maturity = 1 - DECAY[self.span]
        buyers = np.minimum(panel.holdings @ chosen, 1)
        # How much likelier each other item's buyers are to have bought one. Large buyers say less.
        voice = (1 + panel.lines) ** -0.5
        usual = (voice @ (buyers * panel.lines) + 0.01) / (voice @ panel.lines + 1)
        lift = ((voice * buyers) @ panel.holdings / usual + 2) / (voice @ panel.holdings + 2)
        likeness = [words @ (chosen @ words) / max(1, chosen.sum()) for words in panel.words]
        self.affinities = np.column_stack([lift, lift**2, *likeness]) * ~offered[:, None]
        sales = np.flatnonzero(offered[data.item] & (data.kind == PURCHASE))
        self.per_trip = (panel.decay[sales].sum(0) + 0.1) / (panel.trips.sum(0) + 1)
        self.facts = [*self.per_trip, (len(sales) + 2) / (len(np.unique(data.user[sales])) + 2)]

    def describe(self, shoppers: Shoppers, users: Ints) -> tuple[Floats, Floats]:
        """The features, and the uncorrected number of trips on which each will buy."""
        chosen, trips, lines = self.offered.astype("f"), shoppers.trips[users], shoppers.lines[users]
        own = [table[users] @ chosen for table in (*shoppers.bought, shoppers.browsed)]
        last = (shoppers.last_bought[users] @ sparse.diags_array(chosen)).max(1).toarray()
        akin = (shoppers.bought[2][users] @ self.affinities + [1, 1, 0, 0]) / (lines[:, None] + 1)
        lately = shoppers.bought[1][users] @ self.affinities[:, [0, 3]]
        per_trip = (own[2] + 3 * self.per_trip[2] * akin[:, 0]) / (trips[:, 3] + 3)
        trips, maturity = trips / self.maturity, self.maturity[[1, 2, 3, 1, 3, 2, 2]]
        expected = (0.8 * trips[:, 2] / MEAN_AGES[0] + 0.2 * trips[:, 3] / MEAN_AGES[1]) * HORIZON
        expected *= per_trip.clip(1e-7, 1)
        counts = np.column_stack([*own, lines, lately]) / maturity
        since = np.where(last, 2 + shoppers.night - last, 0)
        columns = [counts, trips, akin, since, shoppers.days_away[users], shoppers.age[users] / self.span]
        of_shoppers = np.log(np.column_stack(columns) + 0.01)
        of_items = np.tile(np.log(self.facts), (len(users), 1))
        return np.column_stack([of_shoppers, of_items, np.log(expected + 1e-9), last > 0]), expected


class Audience(Correction):
    def __init__(self) -> None:
        super().__init__(FEATURES)

    def chances(self, campaign: Campaign, shoppers: Shoppers, users: Ints) -> Floats:
        features, expected = campaign.describe(shoppers, users)
        return np.asarray(-np.expm1(-expected * np.exp(self.of(features))))

    def fit(self, data: Interactions) -> None:
        """On campaigns for past nights' items. A log of under eight weeks leaves it unfitted."""
        random = np.random.default_rng(0)
        data = data.where((random.random(len(data.user_ids)) * len(data) < MAX_ENTRIES)[data.user])
        nights = data.last_day - HORIZON - 7 * np.arange(NIGHTS)
        nights = nights[nights >= data.day.min(initial=data.last_day) + HORIZON]
        if parts := [
            part for night in nights for part in _examples(data, int(night), CAMPAIGNS // len(nights), random)
        ]:
            features, *columns = map(np.concatenate, zip(*parts, strict=True))
            expected, bought, weights = map(self.tensor, columns)
            self.learn(features, lambda out: weights * poisson_misfit(expected * out.exp(), bought), 100)


def buyers_after(data: Interactions, night: int) -> sparse.csr_array:
    """[shoppers, items]: the purchases of the HORIZON."""
    later = (data.kind == PURCHASE) & (data.day > night) & (data.day <= night + HORIZON)
    return Records(data).summed(later, np.ones(len(data), "f"))


def _examples(
    data: Interactions, night: int, campaigns: int, random: np.random.Generator
) -> Iterator[tuple[Floats, ...]]:
    """Samples of the buyers and of the others, likely ones above all, weighted back to their true numbers."""
    past, later = data.through(night), buyers_after(data, night)
    if not len(past):
        return
    shoppers, known = Shoppers(past, night), np.flatnonzero(np.diff(past.start))
    sold = (shoppers.bought[1].sum(0).astype(float) + 0.01 * past.seen) ** 0.75
    for number in range(campaigns):
        offered = np.zeros(len(sold), bool)
        offered[random.choice(len(sold), (1, 1, 1, 5, 40)[number % 5], p=sold / sold.sum())] = True
        if number % 5 == 2:  # the whole of that item's category, where it has one
            words = past.catalog.category_words
            offered |= (words == words[offered]).all(1) & words[offered].any()
        bought = (later @ offered.astype("f"))[known] > 0
        features, expected = Campaign(shoppers, offered).describe(shoppers, known)
        of_others = (expected / (expected.sum() + 1e-9) * 2 + 1 / len(known)) * SHOPPERS
        chance = np.where(bought, SHOPPERS / max(1, bought.sum()), of_others).clip(max=1)
        kept = random.random(len(known)) < chance
        yield features[kept], expected[kept], bought[kept].astype("f"), 1 / chance[kept]
