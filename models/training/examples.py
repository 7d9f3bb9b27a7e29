"""Past sessions turned into examples for the blends."""

from collections.abc import Iterable, Iterator

from nightfill.models.data.arrays import Bools
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import NO_FILLS
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases, hide_sessions, replay, session_draws
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker

# The enricher never trains on sessions whose draw is below this, so they can test it after any warm start.
RESERVED_SHARE = 0.1
FOLDS = 5
MAX_DAYS, MAX_QUERIES_A_DAY = 200, 1000


def reserved(data: Interactions) -> Bools:
    return session_draws(data) < RESERVED_SHARE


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


def feature_examples(
    model: Model, all_cases: Iterable[Cases], still_open: bool, repeats: bool
) -> Examples | None:
    """Features alone, since the networks have been trained on these answers."""
    fills = NO_FILLS if still_open else None
    blend = Blend([], (model.next_blend if still_open else model.gap_blend).scorer)
    parts = [
        Ranker(model, cases.data, repeats).examples(cases, blend, fills) for cases in all_cases if len(cases)
    ]
    return Examples.joined(parts) if parts else None


def night_examples(model: Model, nights: Iterable[Cases], repeats: bool) -> Examples:
    """Features and the networks' scores, as they would have been served."""
    parts = []
    for cases in nights:
        ranker = Ranker(model, cases.data, repeats)
        parts.append(ranker.examples(cases, model.next_blend, ranker.readable_fills(cases.gaps.user)))
    return Examples.joined(parts)
