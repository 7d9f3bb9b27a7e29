"""Past sessions turned into lessons for the blends."""

from collections.abc import Iterable, Iterator

from nightfill.models.arrays import Bools
from nightfill.models.blend import Blend, Lessons
from nightfill.models.gaps import NO_FILLS
from nightfill.models.log import Log
from nightfill.models.model import Model
from nightfill.models.protocols import Cases, hide_sessions, replay, session_luck
from nightfill.models.ranker import Ranker

# The enricher never trains on sessions whose luck is below this, so they can test it after any warm start.
RESERVED_SHARE = 0.1
FOLDS = 5
MAX_DAYS, MAX_QUERIES_A_DAY = 200, 1000


def reserved(log: Log) -> Bools:
    return session_luck(log) < RESERVED_SHARE


def past_nights(log: Log, queries: int) -> Iterator[Cases]:
    """The latest days' sessions, newest first, until there are enough."""
    for cases in replay(log, log.last_day - MAX_DAYS, log.last_day, newest_first=True):
        yield (sample := cases.at_most(min(queries, MAX_QUERIES_A_DAY)))
        if (queries := queries - len(sample)) <= 0:
            return


def past_gaps(log: Log, queries: int) -> Iterator[Cases]:
    """Sessions outside the reserve, hidden a share at a time so that the rest stays much as it was."""
    fold = (session_luck(log) - RESERVED_SHARE) / (1 - RESERVED_SHARE) * FOLDS // 1
    for number in range(FOLDS):
        yield (sample := hide_sessions(log, fold == number).at_most(queries))
        if (queries := queries - len(sample)) <= 0:
            return


def evidence_lessons(model: Model, all_cases: Iterable[Cases], still_open: bool) -> Lessons | None:
    """Evidence alone, since the networks have been trained on these answers."""
    fills = NO_FILLS if still_open else None
    blend = Blend([], (model.next_blend if still_open else model.gap_blend).weigher)
    parts = [Ranker(model, cases.log).lessons(cases, blend, fills) for cases in all_cases if len(cases)]
    return Lessons.joined(parts) if parts else None


def night_lessons(model: Model, nights: Iterable[Cases]) -> Lessons:
    """Evidence and opinions, as they would have been served."""
    parts = []
    for cases in nights:
        ranker = Ranker(model, cases.log)
        parts.append(ranker.lessons(cases, model.next_blend, ranker.readable_fills(cases.gaps.user)))
    return Lessons.joined(parts)
