"""What each part is trained on: cuts of the log for the networks, and examples for the blends."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

import numpy as np

from nightfill.models.data.arrays import Bools
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import NO_FILLS
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases, hide_sessions, replay, session_draws
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.features.linear import ease
from nightfill.models.networks.progress import Track
from nightfill.models.networks.recipe import NetworkRecipe
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.parts import NETWORKS
from nightfill.models.ranking.ranker import Ranker

# The enricher never trains on sessions whose draw is below this, so they can test it after any warm start.
RESERVED_SHARE = 0.1
FOLDS = 5
MAX_DAYS, MAX_QUERIES_A_DAY = 200, 1000
FRESH_DAYS, FRESH_SHARE = 28, 0.05  # of the entries that a training from scratch may read


def reserved(data: Interactions) -> Bools:
    return session_draws(data) < RESERVED_SHARE


def fresh(data: Interactions, recipe: NetworkRecipe) -> Interactions:
    """The latest days, and as many earlier ones of the same shoppers as a top-up can afford."""
    data = data.where(np.isin(data.user, data.user[data.day > data.last_day - FRESH_DAYS]))
    read = np.bincount(data.last_day - data.day[data.opens_session], recipe.session_sizes(data)).cumsum()
    days = max(FRESH_DAYS, int(np.searchsorted(read, FRESH_SHARE * recipe.max_entries)))
    return data.where(data.day > data.last_day - days)


def past_nights(data: Interactions, queries: int) -> Iterator[Cases]:
    """The latest days' sessions, newest first, until there are enough."""
    for cases in replay(data, data.last_day - MAX_DAYS, data.last_day, newest_first=True):
        if not Eligibility.for_lists(cases.data).items[cases.answer_item].any():
            continue  # a night with nothing on sale has nothing to learn from
        yield (sample := cases.at_most(min(queries, MAX_QUERIES_A_DAY)))
        if (queries := queries - len(sample)) <= 0:
            return


def past_gaps(data: Interactions, queries: int) -> Iterator[Cases]:
    """Sessions outside the reserve, hidden a share at a time so that the rest stays much as it was."""
    fold = (session_draws(data) - RESERVED_SHARE) / (1 - RESERVED_SHARE) * FOLDS // 1
    for number in range(FOLDS):
        yield (sample := hide_sessions(data, fold == number).at_most(queries))
        if (queries := queries - len(sample)) <= 0:
            return


def past_gap_examples(model: Model, data: Interactions, queries: int, track: Track) -> list[Examples]:
    blend = _without_networks(model.gap_blend)
    folds = track(past_gaps(data, queries), "Counting")
    return [Ranker(model, cases.data).examples(cases, blend, None) for cases in folds if len(cases)]


def past_night_examples(
    model: Model, data: Interactions, queries: int, repeats: bool, track: Track
) -> list[Examples]:
    nights = track(past_nights(data, queries), "Counting")
    model = model.variant(next_blend=_without_networks(model.next_blend))
    return [examples for _, examples in night_examples(model, nights, repeats)]


def night_examples(model: Model, nights: Iterable[Cases], repeats: bool) -> Iterator[tuple[Cases, Examples]]:
    """As they would have been served, with two savings.

    A week's nights share the linear models of its eve, and SASRec reads no fills, of which a list needs many.
    """
    week, linear = None, None
    for cases in nights:
        data = cases.data
        if week != (week := data.last_day // 7 * 7):
            linear = cache(partial(ease, data.through(week).for_lists()))
        ranker = Ranker(model, data, repeats, FeatureExtractor(data.for_lists(), linear))
        yield cases, ranker.examples(cases, model.next_blend, NO_FILLS)


def _without_networks(blend: Blend) -> Blend:
    """For answers that the networks have been trained on."""
    return blend.without(NETWORKS)
