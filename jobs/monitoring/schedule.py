"""What the schedule leads ops to expect: a delivery for each day, and a night soon after."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.vitals import Vitals
from nightfill.jobs.monitoring.volumes import overdue_day, volumes
from nightfill.storage.runs import Runs

TIME_FOR_A_NIGHT = timedelta(hours=4)


def check_schedules(home: Home) -> None:
    schedule = home.settings.schedule
    for name, cron in (("nightly", schedule.nightly), ("weekly", schedule.weekly)):
        if not croniter.is_valid(cron):
            raise NightfillError(f"schedule.{name} is {cron!r}. Write it as cron, such as '0 2 * * *'.")


def expected_day(home: Home, now: datetime) -> date:
    """The newest day whose night has had the time to finish."""
    check_schedules(home)
    begun = now - _wait(home) - TIME_FOR_A_NIGHT
    cron = croniter(home.settings.schedule.nightly, begun.astimezone(ZoneInfo(home.settings.shop.timezone)))
    due: datetime = cron.get_prev(datetime)
    return due.date() - timedelta(days=1)


def missing_day(home: Home, day: date, due: datetime) -> date | None:
    """The day that the night due then is owed and lacks. Nothing was owed before the home began."""
    if not any(run.started_at < due for run in Runs.load(home.store).runs):
        return None
    lag = Vitals.load(home.store).lag(day)
    return overdue_day(volumes(home, home.lake.snapshot(), day, lag), lag)


def keeps_waiting(home: Home, day: date, due: datetime) -> bool:
    return datetime.now(UTC) < due + _wait(home) and missing_day(home, day, due) is not None


def _wait(home: Home) -> timedelta:
    return timedelta(minutes=home.settings.schedule.wait_minutes)
