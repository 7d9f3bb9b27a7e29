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

    def fitting_nights(self, data: Interactions) -> Iterator[Cases]:
        return self._sampled(data, self.fit_from, self.judge_from - 1)

    def judged_nights(self, data: Interactions) -> Iterator[Cases]:
        return self._sampled(data, self.judge_from, self.last)

    @staticmethod
    def _sampled(data: Interactions, first: int, last: int) -> Iterator[Cases]:
        # One at a time, since each holds its own copy of the log.
        return (cases.at_most(MAX_QUERIES // (last - first + 1)) for cases in replay(data, first, last))
