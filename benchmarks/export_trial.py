"""One rival, trained on a shop's observed rows or on those and its fills, and then scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from benchmarks.export_fills import Guesses
from benchmarks.export_shop import Shop
from benchmarks.rival_models import Rival, Rows, Scorer, ranked
from benchmarks.tuning import Grid, Settings, tune
from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.data.fill_weights import USEFUL_FILLS
from nightfill.models.evaluation.metrics import Scores


@dataclass(frozen=True)
class Form:
    """A way to turn fills into training rows. A fill of weight zero is left out."""

    name: str
    weights: Callable[[Guesses, Ints], Floats]  # from the fills, and their shoppers' numbers of events
    past_only: bool = False


@dataclass
class Trial:
    """A form adds the command's two settings: `fills` for each gap, and a `scale` for their weights.

    The fitted model is always asked with the observed histories.
    """

    shop: Shop
    name: str
    rival: Rival
    form: Form | None = None

    def __post_init__(self) -> None:
        self._fitted, self._training_rows = cache(self._fitted), lru_cache(2)(self._training_rows)

    def tuned(self, grid: Grid, *starts: Settings) -> Settings:
        return tune(lambda settings: self.scores("choosing", settings).ndcg.mean(), grid, *starts)

    def scores(self, period: str, settings: Settings) -> Scores:
        shop, form = self.shop, self.form and self.form.name
        name = (shop.name, round(shop.hidden, 2), period, self.name, form, sorted(settings.items()))
        return shop.cache.get(name, lambda: self._scores(period, **settings))

    def _scores(self, period: str, memory: float = 0, **settings: object) -> Scores:
        cases = self.shop.periods[period]
        return Scores.of(cases, ranked(self._fitted(period, **settings), Rows.of(cases.data), cases, memory))

    def _fitted(self, period: str, fills: int = USEFUL_FILLS, scale: float = 1, **settings: object) -> Scorer:
        return self.rival.fit(self._training_rows(period, fills, scale), **settings)

    def _training_rows(self, period: str, most: int, scale: float) -> Rows:
        observed = Rows.of(self.shop.periods[period].data)
        if not self.form:
            return observed
        fills = self.shop.guesses(period, self.form.past_only)
        weights = (
            scale * self.form.weights(fills, np.bincount(observed.user)[fills.user]) * (fills.rank <= most)
        )
        inferred = Rows(fills.user, fills.item, (fills.first + fills.last) / 2, weights, observed.shape)
        halves = (list(vars(half).values())[:-1] for half in (observed, inferred.where(weights > 0)))
        rows = Rows(*map(np.concatenate, zip(*halves, strict=True)), observed.shape)
        return rows.where(np.lexsort((rows.day, rows.user)))
