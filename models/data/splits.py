"""Test cases. Each holds a log from which its answers were removed, so nothing scored on it can see them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints, changes, scatter, spans
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions


@dataclass(frozen=True)
class Cases:
    """Queries (`gaps`), their answers, and all that a system may know when it is asked (`data`)."""

    data: Interactions
    gaps: Gaps
    answer_gap: Ints  # one pair for each item that a gap really held
    answer_item: Ints

    def __len__(self) -> int:
        return len(self.gaps)

    def where(self, keep: Bools) -> Self:
        kept = keep[self.answer_gap]
        renumbered = (np.cumsum(keep) - 1)[self.answer_gap[kept]]
        return replace(self, gaps=self.gaps[keep], answer_gap=renumbered, answer_item=self.answer_item[kept])

    def with_answers(self, repeated: bool) -> Self:
        """Only the answers that the shopper had taken before, or only the others."""
        kept = self.data.taken[self.gaps.user[self.answer_gap], self.answer_item] == repeated
        return replace(self, answer_gap=self.answer_gap[kept], answer_item=self.answer_item[kept])

    def at_most(self, count: int) -> Self:
        draws = scatter(self.data.user_hash[self.gaps.user], self.gaps.first)
        return self.where(np.argsort(np.argsort(draws, kind="stable")) < count)

    @cached_property
    def answer_counts(self) -> Ints:
        return np.bincount(self.answer_gap, minlength=len(self))

    def hits(self, items: Ints) -> Bools:
        """Which of each gap's items [gaps, n] are answers; -1 is never one."""
        stride = len(self.data.catalog) + 1
        asked = np.arange(len(self))[:, None] * stride + items
        return np.isin(asked, self.answer_gap * stride + self.answer_item)


def replay_sessions(data: Interactions) -> Bools:
    """The sessions that can be replayed: they have a target, and their shopper has been before."""
    return ~changes(data.user[data.opens_session]) & _has_target(data)


def replay(data: Interactions, first_day: int, last_day: int, newest_first: bool = False) -> Iterator[Cases]:
    """For each day, its returning shoppers' sessions, asked from the days before it."""
    sessions = np.flatnonzero(replay_sessions(data))
    days = data.day[data.session_start[sessions]]
    for day in np.unique(days[(days >= first_day) & (days <= last_day)])[:: -1 if newest_first else 1]:
        today, past = sessions[days == day], data.before(day)
        if cases := _next_sessions(data, today, past):
            yield cases


def held_out(data: Interactions, first_day: int) -> Cases:
    """Each earlier shopper's first session from that day on, all asked at once from the days before it."""
    opening = data.session_start[:-1]
    crosses = (data.day[opening] >= first_day) & (data.day[opening - 1] < first_day)
    sessions, past = np.flatnonzero(replay_sessions(data) & crosses), data.before(first_day)
    return _next_sessions(data, sessions, past)


def session_draws(data: Interactions) -> Floats:
    """A number in [0, 1) for each session that no later event changes."""
    return scatter(data.user_hash[data.user[data.opens_session]], data.day[data.opens_session] + 2**20)


def hide_sessions(data: Interactions, chosen: Bools) -> Cases:
    """Remove the chosen sessions that are inner and follow no chosen one, and ask for them back."""
    first = changes(data.user[data.opens_session])
    chosen = chosen & ~first & ~np.roll(first, -1) & _has_target(data)
    hidden = chosen & ~np.roll(chosen, 1)
    sessions, visible = np.flatnonzero(hidden), ~hidden[data.session]
    rest, cut = data.where(visible), np.cumsum(visible, dtype=np.int64)[data.session_start[sessions]]
    return _cases(data, sessions, rest, Gaps.before_entries(rest, cut))


def _has_target(data: Interactions) -> Bools:
    return np.bincount(data.session[data.target], minlength=len(data.session_start) - 1) > 0


def _next_sessions(data: Interactions, sessions: Ints, past: Interactions) -> Cases:
    """A guest who logs in for the first time had no history that was known to be theirs."""
    users = data.user[data.session_start[sessions]]
    known = np.diff(past.start)[users] > 0
    return _cases(data, sessions[known], past, Gaps.still_open(past, users[known]))


def _cases(data: Interactions, sessions: Ints, visible: Interactions, gaps: Gaps) -> Cases:
    entries, gap = spans(data.session_start[sessions], data.session_start[sessions + 1])
    wanted = data.target[entries]
    return Cases(visible, gaps, gap[wanted], data.item[entries[wanted]])
