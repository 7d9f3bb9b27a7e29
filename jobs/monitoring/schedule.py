"""What the schedule leads ops to expect: a delivery for each day, and a night soon after."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.volumes import volumes
from nightfill.steps import locked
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


def delivery_is_missing(home: Home, day: date, due: datetime) -> bool:
    """Whether the night that fell due then lacks its day's events. Nothing was owed before the home began."""
    with locked(home, "a look at the deliveries"):
        was_in_use = any(run.started_at < due for run in Runs.of(home.root).runs)
        return was_in_use and volumes(home, day)[-1].missing


def keeps_waiting(home: Home, day: date, due: datetime) -> bool:
    return datetime.now(UTC) < due + _wait(home) and delivery_is_missing(home, day, due)


def _wait(home: Home) -> timedelta:
    return timedelta(minutes=home.settings.schedule.wait_minutes)
