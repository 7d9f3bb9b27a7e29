"""A few rows with a mistyped date, after the end of a log, must not pass for its last day."""

from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from statistics import median

DAYS_COMPARED, SHORT_SILENCE, FEW = 28, 3, 5


def last_trading_day(events: Mapping[date, int]) -> date | None:
    """The last day with events, but for a tail that follows an unusual silence and has next to nothing."""
    days = sorted(day for day, count in events.items() if count)
    last, tail = len(days) - 1, 0
    for place in range(last, max(0, last - DAYS_COMPARED), -1):
        tail += events[days[place]]
        before = days[max(0, place - DAYS_COMPARED) : place]
        usual = median(events[day] for day in before)
        # The longest but two, so that other stray days do not make a silence look usual.
        silences = sorted((later - earlier).days for earlier, later in pairwise(before))
        longest = max(SHORT_SILENCE, *silences[-3:-2], 0)
        if (days[place] - before[-1]).days > longest and tail < max(usual / 10, min(usual, FEW)):
            last = place - 1
    return days[last] if days else None
