"""Scores of a model and of its baselines, through the code that serves."""

from collections.abc import Iterable, Mapping

from nightfill.models.blend import Blend
from nightfill.models.evidence.gather import Evidence
from nightfill.models.metrics import K, Scores
from nightfill.models.model import Model
from nightfill.models.protocols import Cases
from nightfill.models.ranker import Ranker
from nightfill.models.trending import Trending


def sasrec_alone(model: Model, reads_fills_from: float | None) -> Model:
    return model.variant(next_blend=Blend(["sasrec"], None), reads_fills_from=reads_fills_from)


def enricher_alone(model: Model) -> Model:
    return model.variant(gap_blend=Blend(["enricher"], None))


def score_nights(models: Mapping[str, Model], nights: Iterable[Cases]) -> dict[str, Scores]:
    """Each model's scores, and those of `trending`, on the same queries."""
    parts: dict[str, list[Scores]] = {name: [] for name in (*models, "trending")}
    for cases in nights:
        evidence, users = Evidence(cases.log), cases.gaps.user
        lists = [Ranker(model, cases.log, evidence=evidence).recommend(users, K) for model in models.values()]
        lists.append(Trending(cases.log).recommend(cases.log, users, K))
        for scores, picks in zip(parts.values(), lists, strict=True):
            scores.append(Scores.of(cases, picks.items))
    return {name: Scores.joined(scores) for name, scores in parts.items()}


def score_gaps(model: Model, cases: Cases) -> Scores:
    return Scores.of(cases, Ranker(model, cases.log).fill(cases.gaps, K).items)
