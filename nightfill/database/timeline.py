"""One shopper's published sessions, fills and list, as the terminal and the report show them."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Connection, Row

from nightfill.errors import NightfillError

HISTORY = """
SELECT history.*, title FROM enriched_history AS history LEFT JOIN items USING (item_id)
WHERE user_id = %(user)s ORDER BY position
"""
LIST = """
SELECT rank, item_id, title, source, reason FROM recommendations LEFT JOIN items USING (item_id)
WHERE user_id = %(user)s ORDER BY rank
"""
# Chosen to fit a screen, not for how well the models did.
EXAMPLES = """
SELECT user_id FROM sessions GROUP BY user_id ORDER BY abs(count(*) - 4), md5(user_id) LIMIT %(count)s
"""
BRIEF_SESSIONS, BRIEF_ROWS = 4, 3


@dataclass(frozen=True)
class Stretch:
    """A session's events, or a gap's fills."""

    inferred: bool
    first_day: date
    last_day: date
    rows: Sequence[Row[Any]]
    more: int  # rows left out


@dataclass(frozen=True)
class Timeline:
    user_id: str
    earlier_sessions: int  # left out
    stretches: Sequence[Stretch]
    recommendations: Sequence[Row[Any]]
    days_bought: dict[str, set[date]]
    share_elsewhere: float | None

    def note(self, item_id: str) -> str:
        """What the log itself says of an inferred item."""
        days = len(self.days_bought.get(item_id, ()))
        return f"bought here on {days} day{'s' * (days > 1)}" if days else "never bought here"


def assumption(share: float | None) -> str:
    """To stand beside every chance."""
    assumed = "a set share" if share is None else f"{100 * share:g}%"
    return (
        f"Each chance assumes that {assumed} of all trips go to other shops. "
        "That is the setting enrich.share_elsewhere, which no log can tell."
    )


def example_shoppers(connection: Connection, count: int) -> Sequence[str]:
    return connection.exec_driver_sql(EXAMPLES, {"count": count}).scalars().all()


def read_timeline(connection: Connection, user_id: str, brief: bool = False) -> Timeline:
    """A brief one has the last few sessions, and the first few rows of each."""
    user_id = connection.exec_driver_sql("SELECT shopper_of(%(user)s)", {"user": user_id}).scalar_one()
    history = connection.exec_driver_sql(HISTORY, {"user": user_id}).all()
    if not history:
        raise NightfillError(
            f"No shopper {user_id!r} is published. The view `shoppers` has the ids, "
            "apart from those who returned or cancelled all that they bought."
        )
    days_bought = defaultdict(set)
    for row in history:
        if row.event == "purchase":
            days_bought[row.item_id].add(row.day)
    days = sorted({row.day for row in history if row.day})
    earlier = max(len(days) - BRIEF_SESSIONS, 0) if brief else 0
    stretches = []
    for (day, gap_start, gap_end), group in itertools.groupby(
        history, lambda r: (r.day, r.gap_start, r.gap_end)
    ):
        if (day or gap_start) >= days[earlier]:
            rows = list(group)
            shown = rows[:BRIEF_ROWS] if brief else rows
            stretches.append(
                Stretch(not day, day or gap_start, day or gap_end, shown, len(rows) - len(shown))
            )
    recommendations = connection.exec_driver_sql(LIST, {"user": user_id}).all()
    share = connection.exec_driver_sql("SELECT share_elsewhere FROM night").scalar()
    return Timeline(user_id, earlier, stretches, recommendations, days_bought, share)
