"""Scores of a model and of its baselines, through the code that serves."""

from collections.abc import Iterable, Mapping

from nightfill.models.data.splits import Cases
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.ranking.baselines import BASELINES
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker


def sasrec_alone(model: Model, reads_fills_from: float | None) -> Model:
    return model.variant(next_blend=Blend(["sasrec"], None), reads_fills_from=reads_fills_from)


def enricher_alone(model: Model) -> Model:
    return model.variant(gap_blend=Blend(["enricher"], None))


def score_nights(
    models: Mapping[str, Model], nights: Iterable[Cases], repeats: bool, baselines: Iterable[str] = BASELINES
) -> dict[str, Scores]:
    """Each model's and each baseline's scores on the same queries, under the shop's `repeats` setting."""
    parts: dict[str, list[Scores]] = {name: [] for name in (*models, *baselines)}
    for cases in nights:
        data, users, extractor = cases.data, cases.gaps.user, FeatureExtractor(cases.data)
        lists = [Ranker(model, data, repeats, extractor).recommend(users, K) for model in models.values()]
        lists += [BASELINES[name](data, repeats).recommend(data, users, K) for name in baselines]
        for scores, ranking in zip(parts.values(), lists, strict=True):
            scores.append(Scores.of(cases, ranking.items))
    return {name: Scores.joined(scores) for name, scores in parts.items()}


def score_gaps(model: Model, cases: Cases) -> Scores:
    return Scores.of(cases, Ranker(model, cases.data).fill(cases.gaps, K).items)
