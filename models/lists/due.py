"""The day on which a shopper will buy an item again, if they do."""

from collections.abc import Iterator

import numpy as np

from nightfill.models.data.arrays import Floats, Ints, changes, spans
from nightfill.models.data.interactions import PURCHASE, Interactions
from nightfill.models.features import index
from nightfill.models.features.index import Sales
from nightfill.models.ranking.correction import Correction

FEATURES, READ_INTERVALS = 14, 12
USUAL_SPREAD = 0.5  # of the logarithms of one shopper's intervals. It counts as one interval more
NIGHTS, PAIRS_A_NIGHT = np.linspace(0.35, 0.8, 10), 6000  # those that it learns from, as shares of the log


class Due(Correction):
    """The median of a log-logistic interval that has lasted until tonight, with a learned correction."""

    def __init__(self) -> None:
        super().__init__(FEATURES)

    def days(self, panel: Interactions, sales: Sales, data: Interactions, users: Ints, items: Ints) -> Ints:
        """Tomorrow or later, for pairs that were bought on at least two days."""
        features, wait = _describe(panel.last_day, sales, data, users, items)
        wait = np.rint(wait * np.exp(self.of(features))).clip(1, index.MAX_DAYS)
        return np.asarray(panel.last_day + wait.astype(np.int32))

    def fit(self, data: Interactions) -> None:
        parts, random = [], np.random.default_rng(0)
        for night in np.unique(np.quantile(data.day, NIGHTS).astype(int)):
            past, pairs = data.through(night), rebought(data, night)
            users, items, days = random.permutation(np.column_stack(pairs))[:PAIRS_A_NIGHT].T
            parts.append((*_describe(night, index.sales(past), past, users, items), days - night))
        features, *waits = map(np.concatenate, zip(*parts, strict=True))
        expected, actual = map(self.tensor, waits)
        # The absolute error, rounded off near zero, in tens of days.
        self.learn(features, lambda outputs: ((expected * outputs.exp() - actual) ** 2 + 1).sqrt() / 10, 100)


def rebought(data: Interactions, night: int) -> tuple[Ints, Ints, Ints]:
    """Each shopper and item with two purchases by that night and another after it, and that one's day."""
    keys, days = _purchases(data)
    first_after = (days > night) & (changes(keys) | (np.roll(days, 1) <= night))
    known, _ = _purchases(data.through(night))
    keys, days = keys[first_after], days[first_after]
    kept = np.searchsorted(known, keys, "right") - np.searchsorted(known, keys) > 1
    return *np.divmod(keys[kept], len(data.catalog)), days[kept]


def intervals(data: Interactions, users: Ints, items: Ints) -> tuple[Ints, Floats]:
    """Each pair's last day, and its latest intervals [pairs, READ_INTERVALS], newest first, then NaN."""
    keys, days = _purchases(data)
    asked = users.astype(np.int64) * len(data.catalog) + items
    start, stop = np.searchsorted(keys, asked), np.searchsorted(keys, asked, "right")
    purchase, pair = spans(np.maximum(start + 1, stop - READ_INTERVALS), stop)
    table = np.full((len(asked), READ_INTERVALS), np.nan)
    table[pair, stop[pair] - 1 - purchase] = days[purchase] - days[purchase - 1]
    return days[stop - 1], table


def _purchases(data: Interactions) -> tuple[Ints, Ints]:
    """`user * len(catalog) + item` of each, sorted, and its day."""
    bought = data.kind == PURCHASE
    keys = data.user[bought].astype(np.int64) * len(data.catalog) + data.item[bought]
    order = np.argsort(keys, kind="stable")
    return keys[order], data.day[bought][order]


def _describe(
    night: int, sales: Sales, data: Interactions, users: Ints, items: Ints
) -> tuple[Floats, Floats]:
    """The features, and the uncorrected days to wait."""
    last, waits = intervals(data, users, items)
    logs, count = np.log(waits), np.isfinite(waits).sum(1)
    middle = np.log(np.nanmedian(waits, 1))
    spread = np.sqrt((np.nansum((logs - middle[:, None]) ** 2, 1) + USUAL_SPREAD**2) / count)
    shape, waited = 1.8 / spread, (night - last).clip(0)
    median = np.exp(np.logaddexp(shape * middle, np.log(2) + shape * np.log(waited + 1e-3)) / shape)
    wait = (median - waited).clip(1)
    own = [wait, np.exp(middle), np.nanmean(waits, 1), waits[:, 0], count, spread, 1 + waited]
    columns = [*own, 1 + sales.interval[items], sales.loyalty[items], *_visits(night, data, users, last)]
    return np.log(np.column_stack(columns)), wait


def _visits(night: int, data: Interactions, users: Ints, last_bought: Ints) -> Iterator[Floats | Ints]:
    """How often and how lately each shopper came, since nobody buys without coming."""
    user, day = data.user[data.opens_session].astype(np.int64), data.day[data.opens_session]
    for half_life in (14, 60, 400):
        yield 0.1 + np.bincount(user, 0.5 ** ((night - day).clip(0) / half_life), len(data.user_ids))[users]
    stop, sessions = np.searchsorted(user, users, "right"), (user << 32) + day
    yield 1 + (night - day[stop - 1]).clip(0)
    yield 1 + stop - np.searchsorted(sessions, (users.astype(np.int64) << 32) + last_bought, "right")
