"""Other recommenders in the replay, tuned on the week before it and refitted each week as ours is."""

import json
from dataclasses import dataclass
from functools import cache, cached_property

from benchmarks.common import parser, print_rows
from benchmarks.data import DATA_SETS, load
from benchmarks.rival_models import Rows, Scorer, ranked, rival_named
from benchmarks.tuning import Cache, add_cache_option, tune
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.data.splits import Cases, replay
from nightfill.models.evaluation.metrics import Scores, estimate
from nightfill.models.training.backtest import RETRAIN_DAYS

CHOOSING_QUERIES_A_DAY = 300


@dataclass(eq=False)
class Week:
    data: Interactions
    opening: int
    queries_a_day: int

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(self.data.before(self.opening))

    @cached_property
    def nights(self) -> list[Cases]:
        nights = replay(self.data, self.opening, self.opening + RETRAIN_DAYS - 1)
        return [cases.at_most(self.queries_a_day) for cases in nights]

    def scores(self, scorer: Scorer, memory: float, new: bool) -> Scores:
        """The model is the week's, and the histories that it is asked with are each night's."""
        nights = [cases.with_answers(repeated=False) if new else cases for cases in self.nights]
        return Scores.joined(
            [
                Scores.of(cases, ranked(scorer, Rows.of(cases.data), cases, memory, not new))
                for cases in nights
            ]
        )


@dataclass
class Entrant:
    """A rival on one data set."""

    name: str
    model: str
    results: Cache
    limits: dict[str, float]  # the largest value to try of a setting

    def __post_init__(self) -> None:
        self.rival = rival = rival_named(self.model)
        self.fitted = cache(lambda week, **settings: rival.fit(week.rows, **settings))

    def scores(self, week: Week, new: bool, memory: float = 0, **settings: object) -> Scores:
        name = (self.name, self.model, week.opening, new, memory, sorted(settings.items()))
        return self.results.get(name, lambda: week.scores(self.fitted(week, **settings), memory, new))

    def row(self, choosing: Week, scored: list[Week], items: str) -> list[object]:
        new, starts = items == "new", self.rival.starts
        grid = {
            name: [value for value in values if name not in self.limits or value <= self.limits[name]]
            for name, values in self.rival.grid.items()
        }
        best = tune(lambda settings: self.scores(choosing, new, **settings).ndcg.mean(), grid, *starts)
        found = Scores.joined([self.scores(week, new, **best) for week in scored])
        ndcg = "{:.4f} ({:.4f} to {:.4f})".format(*estimate(found.user, found.ndcg))
        return [self.model, items, len(found), ndcg, best]


def main() -> None:
    options, models = (
        add_cache_option(parser(__doc__)),
        ["EASE", "ALS", "TIFU-KNN", "Own frequency", "Transformer"],
    )
    options.add_argument("--models", nargs="+", choices=models, default=models)
    options.add_argument("--items", nargs="+", choices=["all", "new"], default=["all", "new"])
    options.add_argument("--limits", type=json.loads, default={}, help='a smaller grid, as {"window": 10}')
    given = options.parse_args()
    data, first = load(given.folder, given.name), to_day(DATA_SETS[given.name].scored_from)
    choosing = Week(data, first - RETRAIN_DAYS, CHOOSING_QUERIES_A_DAY)
    scored = [Week(data, opening, len(data)) for opening in range(first, data.last_day + 1, RETRAIN_DAYS)]
    entrants = (Entrant(given.name, model, Cache(given.cache), given.limits) for model in given.models)
    rows = [entrant.row(choosing, scored, items) for entrant in entrants for items in given.items]
    print_rows(["Model", "Items", "Queries", "NDCG@10", "Settings"], rows)


if __name__ == "__main__":
    main()
