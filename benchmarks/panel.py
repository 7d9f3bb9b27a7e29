"""What a large shop loses by its bounded panels, on a real log whose panels are cut to a share of it.

The scorers read the counted features alone. They are fitted on every shopper's queries, since a panel of
millions of events has no lack of those.
"""

from collections.abc import Callable, Iterable

from benchmarks.common import change, parser, print_rows
from benchmarks.data import DATA_SETS, load
from benchmarks.export_fills import features_only
from nightfill.models.data.arrays import scatter
from nightfill.models.data.gaps import NO_FILLS, Fills
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.data.panel import SALT
from nightfill.models.data.splits import Cases, replay
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.features.recent import WholeShop
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.training.backtest import hidden_sessions
from nightfill.models.training.examples import past_gaps, past_nights

FITTED, SCORED = 5000, 4000  # queries

Cut = Callable[[Interactions], Interactions]


def hashed(one_in: int) -> Cut:
    return lambda data: data.where(scatter(data.user_hash, SALT)[data.user] <= 1 / one_in)


def recent(shop: Interactions, one_in: int) -> Cut:
    return WholeShop([shop], len(shop) // one_in).recent


def scores(cut: Cut, fitting: Iterable[Cases], scored: Iterable[Cases], fills: Fills | None) -> Scores:
    model = Model(RECIPES["default"], [])
    unfitted = Blend([], model.next_blend.scorer)

    def examples(cases: Cases) -> Examples:
        extractor = FeatureExtractor(cut(cases.data))
        return Ranker(model, cases.data, extractor=extractor).examples(cases, unfitted, fills)

    def judged(cases: Cases) -> Scores:
        inputs, hits = examples(cases)
        return Scores.of_hits(cases, hits.gather(1, blend(inputs).topk(K).indices).numpy())

    blend = features_only(unfitted, [examples(cases) for cases in fitting])
    return Scores.joined([judged(cases) for cases in scored])


def row(task: str, panel: str, found: Scores, whole: Scores) -> list[object]:
    return [task, panel, len(found), f"{found.ndcg.mean():.4f}", change(whole, found)]


def main() -> None:
    given = parser(__doc__).parse_args()
    data, data_set = load(given.folder, given.name), DATA_SETS[given.name]
    first, hidden = to_day(data_set.scored_from), hidden_sessions(data, 0, data_set.hidden_share)

    def lists(cut: Cut) -> Scores:
        nights, a_night = replay(data, first, data.last_day), SCORED // (data.last_day - first + 1)
        fitting = past_nights(data.before(first), FITTED)
        return scores(cut, fitting, (cases.at_most(a_night) for cases in nights), NO_FILLS)

    def fills(cut: Cut) -> Scores:
        return scores(cut, past_gaps(hidden.data, FITTED), [hidden.at_most(SCORED)], None)

    samples = {f"a sample of 1/{one_in}": hashed(one_in) for one_in in (4, 16)}
    latest = {f"the recent 1/{one_in}": recent(data, one_in) for one_in in (4, 16)}
    rows = []
    for task, cuts in ((lists, samples | latest), (fills, samples)):
        whole = task(lambda log: log)
        rows.append(row(task.__name__, "the whole log", whole, whole))
        rows += [row(task.__name__, name, task(cut), whole) for name, cut in cuts.items()]
    print_rows(["Task", "Panel", "Queries", "NDCG@10", "Change"], rows)


if __name__ == "__main__":
    main()
