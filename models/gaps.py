"""The places where a model is asked for items. The next session is just the gap that is still open."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightfill.models.arrays import Bools, Ints
from nightfill.models.log import Log


@dataclass(frozen=True)
class Gaps:
    user: Ints
    cut: Ints  # the gap lies just before this entry of the log; at least one entry precedes it
    first: Ints  # the days in which the missing purchase may fall
    last: Ints

    @classmethod
    def before_entries(cls, log: Log, cut: Ints) -> Self:
        return cls(log.user[cut], cut, log.day[cut - 1], log.day[cut])

    @classmethod
    def between_sessions(cls, log: Log, users: Ints) -> Self:
        wanted = np.zeros(len(log.user_ids), bool)
        wanted[users] = True
        cut = log.session_start[:-1]
        user = log.user[cut]
        return cls.before_entries(log, cut[wanted[user] & (cut > log.start[user])])

    @classmethod
    def still_open(cls, log: Log, users: Ints) -> Self:
        tomorrow = np.full(len(users), log.last_day + 1, np.int32)
        return cls(users.astype(np.int32), log.start[users + 1], tomorrow, tomorrow)

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return replace(self, user=self.user[rows], cut=self.cut[rows], first=self.first[rows], last=self.last[rows])


@dataclass(frozen=True)
class Fills:
    """Inferred items, each placed just before an entry of the log."""

    cut: Ints
    item: Ints


NO_FILLS = Fills(np.zeros(0, np.int64), np.zeros(0, np.int32))
