"""Test cases. Each holds a log from which its answers were removed, so nothing scored on it can see them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nightfill.models.arrays import Bools, Floats, Ints, changes, scatter, spans
from nightfill.models.gaps import Gaps
from nightfill.models.log import Log


@dataclass(frozen=True)
class Cases:
    log: Log
    gaps: Gaps
    answer_gap: Ints  # one pair for each item that a gap really held
    answer_item: Ints

    def __len__(self) -> int:
        return len(self.gaps)

    def where(self, keep: Bools) -> Self:
        kept = keep[self.answer_gap]
        renumbered = (np.cumsum(keep) - 1)[self.answer_gap[kept]]
        return replace(self, gaps=self.gaps[keep], answer_gap=renumbered, answer_item=self.answer_item[kept])

    def at_most(self, count: int) -> Self:
        luck = scatter(self.log.user_hash[self.gaps.user], self.gaps.first)
        return self.where(np.argsort(np.argsort(luck, kind="stable")) < count)

    @cached_property
    def answer_counts(self) -> Ints:
        return np.bincount(self.answer_gap, minlength=len(self))

    def hits(self, items: Ints) -> Bools:
        """Which of each gap's items [gaps, n] are answers; -1 is never one."""
        stride = len(self.log.catalog) + 1
        asked = np.arange(len(self))[:, None] * stride + items
        return np.isin(asked, self.answer_gap * stride + self.answer_item)


def replay_sessions(log: Log) -> Bools:
    """The sessions that can be replayed: they have a target, and their shopper has been before."""
    return ~changes(log.user[log.opens_session]) & _has_target(log)


def replay(log: Log, first_day: int, last_day: int, newest_first: bool = False) -> Iterator[Cases]:
    """For each day, its returning shoppers' sessions, asked from the days before it."""
    sessions = np.flatnonzero(replay_sessions(log))
    days = log.day[log.session_start[sessions]]
    for day in np.unique(days[(days >= first_day) & (days <= last_day)])[:: -1 if newest_first else 1]:
        today, past = sessions[days == day], log.before(day)
        yield _cases(log, today, past, Gaps.still_open(past, log.user[log.session_start[today]]))


def held_out(log: Log, first_day: int) -> Cases:
    """Each earlier shopper's first session from that day on, all asked at once from the days before it."""
    opening = log.session_start[:-1]
    first_since = replay_sessions(log) & (log.day[opening] >= first_day) & (log.day[opening - 1] < first_day)
    sessions, past = np.flatnonzero(first_since), log.before(first_day)
    return _cases(log, sessions, past, Gaps.still_open(past, log.user[opening[sessions]]))


def session_luck(log: Log) -> Floats:
    """A number in [0, 1) for each session that no later event changes."""
    return scatter(log.user_hash[log.user[log.opens_session]], log.day[log.opens_session] + 2**20)


def hide_sessions(log: Log, chosen: Bools) -> Cases:
    """Remove the chosen sessions that are inner and follow no chosen one, and ask for them back."""
    first = changes(log.user[log.opens_session])
    chosen = chosen & ~first & ~np.roll(first, -1) & _has_target(log)
    hidden = chosen & ~np.roll(chosen, 1)
    sessions, visible = np.flatnonzero(hidden), ~hidden[log.session]
    rest = log.where(visible)
    return _cases(
        log,
        sessions,
        rest,
        Gaps.before_entries(rest, np.cumsum(visible, dtype=np.int64)[log.session_start[sessions]]),
    )


def _has_target(log: Log) -> Bools:
    return np.bincount(log.session[log.target], minlength=len(log.session_start) - 1) > 0


def _cases(log: Log, sessions: Ints, visible: Log, gaps: Gaps) -> Cases:
    entries, gap = spans(log.session_start[sessions], log.session_start[sessions + 1])
    wanted = log.target[entries]
    return Cases(visible, gaps, gap[wanted], log.item[entries[wanted]])
