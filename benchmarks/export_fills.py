"""Fills for the export's benchmark, from the features alone: a whole training costs ten times as much."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nightfill.models.data.arrays import Floats, Ints, offsets, spans
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.progress import Progress
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.ranking.sample import Sample
from nightfill.models.training.examples import past_gaps
from nightfill.models.training.trial import SCORER_RATE

QUERIES, MOST_FILLS = 12_000, 10


class Guesses(NamedTuple):
    """One row for each fill."""

    user: Ints
    item: Ints
    first: Ints
    last: Ints
    rank: Ints
    confidence: Floats
    chance_elsewhere: Floats


def features_only(blend: Blend, parts: list[Examples]) -> Blend:
    settings = RECIPES["default"].blend_epochs, SCORER_RATE, 0, Progress(), "scorer"
    return Blend([], blend.scorer.fitted(Sample.joined([Sample.of(part) for part in parts]), *settings))


def fitted_model(data: Interactions, past_only: bool) -> Model:
    """The gap scorer, its calibration and `chance_elsewhere`, as the weekly training fits them."""
    recipe = RECIPES["default"]
    model, parts = Model(recipe, []), []
    blend = Blend([], model.gap_blend.scorer)
    for cases in past_gaps(data, QUERIES):
        ranker, gaps = _asking(model, cases.data, cases.gaps, past_only)
        parts.append(ranker.examples(replace(cases, gaps=gaps), blend, None))
    model.gap_blend = features_only(blend, parts)
    model.calibration.fit(model.gap_blend, parts, ridge=20)
    model.elsewhere.fit(data, recipe.elsewhere_gaps, recipe.seed)
    return model


def guess(model: Model, data: Interactions, share: float, past_only: bool) -> Guesses:
    gaps = Gaps.between_sessions(data, np.arange(len(data.user_ids)))
    ranker, asked = _asking(model, data, gaps, past_only)
    ranking, chance = ranker.fill(asked, MOST_FILLS), model.elsewhere.chance(data, data, gaps, share)
    gap, rank = np.nonzero(ranking.items >= 0)
    item, confidence = ranking.items[gap, rank], ranking.scores[gap, rank]
    return Guesses(gaps.user[gap], item, gaps.first[gap], gaps.last[gap], rank + 1, confidence, chance[gap])


def _asking(model: Model, data: Interactions, gaps: Gaps, past_only: bool) -> tuple[Ranker, Gaps]:
    """With `past_only`, each gap is asked of a copy of its shopper whose history ends there."""
    ranker = Ranker(model, data)
    if not past_only:
        return ranker, gaps
    entries, copy = spans(data.start[gaps.user], gaps.cut)
    ids = {"user_ids": data.user_ids.take(gaps.user), "user_hash": data.user_hash[gaps.user]}
    pasts = replace(data.where(entries), user=copy.astype(np.int32), **ids)
    ends = offsets(gaps.cut - data.start[gaps.user])[1:]
    return ranker.for_others(pasts), Gaps(np.arange(len(gaps), dtype=np.int32), ends, gaps.first, gaps.last)
