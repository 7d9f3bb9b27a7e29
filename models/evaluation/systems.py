"""Scores of a model and of its baselines, through the code that serves."""

from collections.abc import Callable, Iterable, Mapping

from nightfill.models.data.arrays import Ints
from nightfill.models.data.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.data.splits import Cases
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.ranking.baselines import BASELINES, Trending
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker, Ranking, confident


def sasrec_alone(model: Model, reads_fills_from: float | None) -> Model:
    return model.variant(
        next_blend=Blend(["sasrec"], None), new_blend=None, reads_fills_from=reads_fills_from
    )


def enricher_alone(model: Model) -> Model:
    return model.variant(gap_blend=Blend(["enricher"], None))


def score_lists(
    models: Mapping[str, Model],
    new_item_models: Mapping[str, Model],
    nights: Iterable[Cases],
    repeats: bool,
    baselines: Iterable[str] = BASELINES,
) -> tuple[dict[str, Scores], dict[str, Scores]]:
    """The scores of lists and those of new items, with baselines, under the shop's `repeats` setting.

    For new items, what a shopper has taken is no answer, and a query with no other is left out.
    """
    parts: dict[str, list[Scores]] = {name: [] for name in (*models, *baselines)}
    new_parts: dict[str, list[Scores]] = {
        name: [] for name in (*new_item_models, "trending") if new_item_models
    }
    for cases in nights:
        data, users, night = cases.data, cases.gaps.user, _Night(cases, repeats)
        lists = [night.listed(Ranker.recommend, model, model.next_blend) for model in models.values()]
        lists += [BASELINES[name](data, repeats).recommend(data, users, K) for name in baselines]
        for scores, ranking in zip(parts.values(), lists, strict=True):
            scores.append(Scores.of(cases, ranking.items))
        if new_item_models:
            lists = [
                night.listed(Ranker.recommend_new, m, m.new_blend or m.next_blend)
                for m in new_item_models.values()
            ]
            lists.append(Trending(data, repeats=False).recommend(data, users, K))
            for scores, ranking in zip(new_parts.values(), lists, strict=True):
                scores.append(Scores.of(cases.with_answers(repeated=False), ranking.items))
    return _joined(parts), _joined(new_parts)


def score_nights(
    models: Mapping[str, Model], nights: Iterable[Cases], repeats: bool, baselines: Iterable[str] = BASELINES
) -> dict[str, Scores]:
    return score_lists(models, {}, nights, repeats, baselines)[0]


def score_gaps(model: Model, cases: Cases, extractor: FeatureExtractor | None = None) -> Scores:
    return Scores.of(cases, Ranker(model, cases.data, extractor=extractor).fill(cases.gaps, K).items)


class _Night:
    """Variants of a model share the night's counts and its fills."""

    def __init__(self, cases: Cases, repeats: bool) -> None:
        self.cases, self.repeats, self.extractor = cases, repeats, FeatureExtractor(cases.data)
        self.fills: dict[Blend, tuple[Gaps, Ranking]] = {}

    def listed(
        self, method: Callable[[Ranker, Ints, int, Fills], Ranking], model: Model, blend: Blend
    ) -> Ranking:
        ranker, users = Ranker(model, self.cases.data, self.repeats, self.extractor), self.cases.gaps.user
        if model.reads_fills_from is None or "sasrec" not in blend.parts:
            return method(ranker, users, K, NO_FILLS)
        if model.gap_blend not in self.fills:
            self.fills[model.gap_blend] = ranker.recent_fills(users)
        return method(ranker, users, K, confident(*self.fills[model.gap_blend], model.reads_fills_from))


def _joined(parts: Mapping[str, list[Scores]]) -> dict[str, Scores]:
    return {name: Scores.joined(scores) for name, scores in parts.items()}
