"""How many events each recent day brought, against what is usual for its weekday."""

from collections import Counter
from datetime import date, timedelta
from statistics import median_high
from zoneinfo import ZoneInfo

import pyarrow.compute as pc
from pydantic import BaseModel

from nightfill.home import Home
from nightfill.storage.scans import count_by

WEEKS = 4
# A file cut in another time zone spills a few events into the next day. They are not that day's delivery.
LEAST_SHARE = 0.1


class Volume(BaseModel):
    day: date
    events: int
    usual: int | None  # None: the log is too young to tell
    missing: bool


def volumes(home: Home, last: date) -> list[Volume]:
    """The four weeks that end with `last`, from the log's first day on. Hold the home's lock."""
    logs = [file for file in home.lake.state().deliveries if file.status == "loaded" and not file.is_catalog]
    first = min([last, *(file.first_day for file in logs if file.first_day)])
    newest = min(last, max((file.last_day for file in logs if file.last_day), default=last))
    counts = _events_by_day(home, newest - timedelta(weeks=2 * WEEKS + 1), last)
    # A file with no events, delivered the day after, says that the shop was closed.
    zone = ZoneInfo(home.settings.shop.timezone)
    closed = {
        file.ingested_at.astimezone(zone).date() - timedelta(days=1)
        for file in logs
        if file.rows_read == file.filtered
    }
    found = []
    for back in reversed(range(min(7 * WEEKS, (last - first).days + 1))):
        day = last - timedelta(days=back)
        usual = _usual(counts, day, first, newest)
        too_few = counts[day] == 0 if usual is None else counts[day] < LEAST_SHARE * usual
        found.append(Volume(day=day, events=counts[day], usual=usual, missing=too_few and day not in closed))
    return found


def _usual(counts: Counter[date], day: date, first: date, newest: date) -> int | None:
    """The weekday's median over the weeks before, leaving out an outage that is still going on."""
    earlier = (day - timedelta(weeks=back) for back in range(1, (day - first).days // 7 + 1))
    samples = [counts[other] for other in earlier if other <= newest][:WEEKS]
    # Of two middle values the higher, or an outage of two weeks would make silence the usual.
    return median_high(samples) if samples else None


def _events_by_day(home: Home, first: date, last: date) -> Counter[date]:
    wanted = pc.field("first_copy") & (pc.field("day") >= first) & (pc.field("day") <= last)
    return count_by("day", home.lake.dataset("events").filter(wanted))
