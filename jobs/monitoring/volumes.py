"""How many events each recent day brought, against what is usual for its weekday."""

from collections import Counter
from datetime import date, timedelta
from statistics import median_high
from zoneinfo import ZoneInfo

import pyarrow.compute as pc
from pydantic import BaseModel, Field

from nightfill.home import Home
from nightfill.jobs.intake.strays import last_trading_day
from nightfill.storage.scans import count_by
from nightfill.storage.schemas import IS_ACTIVITY
from nightfill.storage.snapshot import Snapshot

WEEKS = 4
# A file cut in another time zone spills a few events into the next day. They are not that day's delivery.
LEAST_SHARE = 0.1


class Volume(BaseModel):
    day: date
    events: int
    usual: int | None  # None: the log is too young to tell
    is_short: bool = Field(False, exclude=True)  # it has under a tenth of the usual, and was no holiday
    missing: bool  # it is short, though the feed has had its usual time to bring it


def volumes(home: Home, lake: Snapshot, last: date, lag: int) -> list[Volume]:
    """The four weeks that end with `last`, from the log's first day on, of a feed that is `lag` days late."""
    logs = [delivery for delivery in lake.deliveries if delivery.is_loaded_log]
    first = min([last, *(delivery.first_day for delivery in logs if delivery.first_day)])
    counts = count_by("day", lake.dataset("events").filter(IS_ACTIVITY & (pc.field("day") <= last)))
    newest = last_trading_day(counts) or last
    # A file with no rows at all says that the shop was closed on the day that was due.
    zone = ZoneInfo(home.settings.shop.timezone)
    closed = {
        d.ingested_at.astimezone(zone).date() - timedelta(days=1 + lag) for d in logs if not d.rows_read
    }
    found = []
    for back in reversed(range(min(7 * WEEKS, (last - first).days + 1))):
        day = last - timedelta(days=back)
        usual = _usual(counts, day, first, newest)
        is_short = day not in closed and (
            counts[day] == 0 if usual is None else counts[day] < LEAST_SHARE * usual
        )
        found.append(
            Volume(
                day=day, events=counts[day], usual=usual, is_short=is_short, missing=is_short and back >= lag
            )
        )
    return found


def overdue_day(recent: list[Volume], lag: int) -> date | None:
    """The newest day that the feed owes, if it is missing."""
    return next((volume.day for volume in recent[::-1][lag : lag + 1] if volume.missing), None)


def _usual(counts: Counter[date], day: date, first: date, newest: date) -> int | None:
    """The weekday's median over the weeks before, leaving out an outage that is still going on."""
    earlier = (day - timedelta(weeks=back) for back in range(1, (day - first).days // 7 + 1))
    samples = [counts[other] for other in earlier if other <= newest][:WEEKS]
    # Of two middle values the higher, or an outage of two weeks would make silence the usual.
    return median_high(samples) if samples else None
