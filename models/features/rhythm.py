"""How a gap stands against its shopper's rhythm, the season, and what they were due to buy."""

import numpy as np

from nightfill.models.data.arrays import Floats, Ints, changes, offsets
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.thinning import trips

RHYTHM_FEATURES = 14


def usual_trips(data: Interactions, gaps: Gaps) -> Floats:
    """How many trips here the days inside each gap would hold, at the shopper's own rate."""
    user = data.user[data.opens_session]
    sessions, taken = np.bincount(user)[gaps.user], np.bincount(user, trips(data))[gaps.user]
    span = data.day[data.start[gaps.user + 1] - 1] - data.day[data.start[gaps.user]]
    rate = (sessions - 1) / (span - sessions + 1).clip(1) * (taken + 0.5) / (sessions + 0.5)
    return np.asarray((gaps.last - gaps.first - 1) * rate)


def prior_chance(data: Interactions, gaps: Gaps, share: float) -> Floats:
    """Each gap's chance of hiding a trip if trips came at random, and that share of them went unseen."""
    return np.asarray(-np.expm1(-share / (1 - share) * usual_trips(data, gaps)))


def describe_rhythm(panel: Interactions, data: Interactions, gaps: Gaps) -> Floats:
    """[gaps, RHYTHM_FEATURES], none of which depends on the panel's size."""
    user, day = data.user[data.opens_session], data.day[data.opens_session]
    closing, closes_gap = data.session[gaps.cut], ~changes(user)
    gap_count = np.bincount(user, closes_gap)[gaps.user]

    # Each array of `values` is [sessions]. What describes a gap lies with the session that closes it.
    def usual(values: Floats) -> Floats:
        return np.asarray(np.bincount(user, values * closes_gap)[gaps.user] / gap_count)

    def unusual(values: Floats, shift: int = 0) -> Floats:
        at = (closing + shift) % len(user)
        return np.asarray((values[at] - usual(values)) * closes_gap[at])

    length = np.log(np.diff(day, prepend=0).clip(1))
    basket = np.log1p(np.bincount(data.session[data.target], minlength=len(user)))
    missed, repeated = _rebuying(data)
    first, last = data.day[data.start[gaps.user]], data.day[data.start[gaps.user + 1] - 1]
    inside, overall = _traffic(panel, np.stack([gaps.first + 1, first]), np.stack([gaps.last, last + 1]))
    columns = [
        np.log(usual_trips(data, gaps) + 0.01),
        np.log(gap_count),
        length[closing],
        unusual(length),
        unusual(length, -1),
        unusual(length, 1),
        np.sqrt((usual(length**2) - usual(length) ** 2).clip(0)),
        np.log((inside + 1e-9) / (overall + 1e-9) + 0.05),
        1.0 * ~closes_gap[closing - 1] + ~closes_gap[(closing + 1) % len(user)],
        basket[closing - 1] - usual(basket),
        unusual(basket),
        unusual(missed),
        unusual(repeated),
        usual(repeated),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def _traffic(panel: Interactions, first: Ints, stop: Ints) -> Floats:
    """The shop's sessions a day, over each range of days."""
    before = offsets(np.bincount(panel.day[panel.opens_session]))
    return np.asarray(
        (before.take(stop, mode="clip") - before.take(first, mode="clip")) / (stop - first).clip(1)
    )


def _rebuying(data: Interactions) -> tuple[Floats, Floats]:
    """[sessions]: the items that fell due and were not bought, and the share of the last basket that was."""
    entry = np.flatnonzero(data.target)
    entry = entry[np.argsort(data.item[entry], kind="stable")]
    user, day, session = data.user[entry].astype(np.int64), data.day[entry], data.session[entry]
    opens, sessions = changes(data.item[entry], user), len(data.session_start) - 1
    habit, again = np.cumsum(opens) - 1, ~np.roll(opens, -1)
    intervals = np.bincount(habit, again)[habit]
    due = day + np.bincount(habit, (np.roll(day, -1) - day) * again)[habit] // intervals.clip(1)

    visits = (data.user[data.opens_session].astype(np.int64) << 32) + data.day[data.opens_session]
    due_by = np.searchsorted(visits, (user << 32) + due.astype(np.int64))
    returned = due_by <= data.session[data.start[user + 1] - 1]
    missed = (intervals > 0) & returned & (~again | (np.roll(session, -1) > due_by))
    repeated = again & (np.roll(session, -1) == session + 1)
    size = np.roll(np.bincount(session, minlength=sessions), 1).clip(1)
    return (
        np.log1p(np.bincount(due_by[missed], minlength=sessions)),
        np.bincount(session[repeated] + 1, minlength=sessions) / size,
    )
