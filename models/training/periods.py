"""The two stretches at the end of a log that training holds out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from nightfill.models.data.arrays import Ints
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases, replay, replay_sessions

LENGTHS = (7, 14, 28, 56)  # the first that holds enough sessions is used
ENOUGH_QUERIES, MIN_QUERIES, MAX_QUERIES = 150, 20, 4000
SPARED_SHARE = 0.25  # of the earlier entries


class TooLittleData(Exception):
    pass


@dataclass(frozen=True)
class Periods:
    """The fitting days run from `fit_from`, and the judged days from `judge_from` through `last`."""

    fit_from: int
    judge_from: int
    last: int

    @classmethod
    def of(cls, data: Interactions) -> Self:
        days = data.day[data.opens_session][replay_sessions(data)]
        return cls.ending(data.last_day, days, "sessions of returning shoppers")

    @classmethod
    def ending(cls, last_day: int, session_days: Ints, what: str) -> Self:
        """The shortest stretches that hold enough of those sessions, which `what` names."""
        age = last_day - session_days
        # The thinnest of: the judged days, the fitting days, and all that came before.
        counts = {days: np.bincount((age // days).clip(max=2), minlength=3).min() for days in LENGTHS}
        fullest = max(LENGTHS, key=counts.__getitem__)
        days = next((days for days in LENGTHS if counts[days] >= ENOUGH_QUERIES), fullest)
        if counts[days] < MIN_QUERIES:
            raise TooLittleData(
                f"Too little data: training needs {MIN_QUERIES} {what} in each of "
                f"the last two weeks (or longer stretches) and before. The log has {len(age)} in all."
            )
        return cls(last_day - 2 * days + 1, last_day - days + 1, last_day)

    def stretches(self, data: Interactions, most: int) -> list[tuple[int, int]]:
        """The first and last days of the fitting stretch, and of those before it that the log can spare."""
        days = self.judge_from - self.fit_from
        spared_from = np.quantile(data.day[data.day < self.fit_from], 1 - SPARED_SHARE)
        firsts = [first for n in range(1, most) if (first := self.fit_from - n * days) > spared_from]
        return [(first, first + days - 1) for first in (*firsts[::-1], self.fit_from)]

    def judged_nights(self, data: Interactions) -> Iterator[Cases]:
        return sampled_nights(data, self.judge_from, self.last)


def sampled_nights(data: Interactions, first: int, last: int, queries: int = MAX_QUERIES) -> Iterator[Cases]:
    # One at a time, since each holds its own copy of the log.
    a_night = max(1, min(queries, MAX_QUERIES) // (last - first + 1))
    return (cases.at_most(a_night) for cases in replay(data, first, last))
