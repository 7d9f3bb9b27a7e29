"""What the two DAGs share: their assets, their defaults, and the day that a run is for."""

from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import Asset, AssetOrTimeSchedule, CronTriggerTimetable, Param, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from nightfill.errors import NightfillError
from nightfill.home import Home

TABLES = Asset("nightfill_tables")  # a night was published
BUNDLE = Asset("nightfill_bundle")  # a bundle was promoted
BUNDLE_WANTED = Asset("nightfill_bundle_wanted")  # a night was published with no bundle

ALERT = """
<p>The task {{ ti.task_id }} of the run {{ run_id | e }} failed.</p>
<pre>{{ exception | default("It was killed, or its worker was lost.") | e }}</pre>
<p><a href="{{ ti.log_url | e }}">Its log</a>. <code>nightfill status</code> says how the data stands.</p>
"""


def dag_options(
    home: Home, cron: str, trigger: Asset, *, run_at_once: bool, **params: Param
) -> dict[str, Any]:
    """Run on the cron and whenever `trigger` is updated; with `run_at_once`, also when first deployed."""
    timetable = CronTriggerTimetable(cron, timezone=home.settings.shop.timezone, run_immediately=run_at_once)
    day = Param(None, type=["null", "string"], format="date", description="A shop day. Empty: yesterday.")
    return {
        "schedule": AssetOrTimeSchedule(timetable=timetable, assets=[trigger], batch_asset_events=True),
        "params": {"day": day, **params},
        "catchup": False,
        "max_active_runs": 1,
        "tags": {"nightfill"},
        "default_args": {
            "owner": "nightfill",
            "retries": 2,
            "retry_delay": timedelta(minutes=5),
            "execution_timeout": timedelta(hours=12),
            "on_failure_callback": _alert(home),
        },
    }


def _alert(home: Home) -> SmtpNotifier | None:
    """Airflow calls it once a task is out of retries."""
    emails = list(home.settings.schedule.alert_emails)
    subject = "{{ ti.dag_id }} failed at {{ ti.task_id }}"
    return SmtpNotifier(emails, subject=subject, html_content=ALERT) if emails else None


def resolve_day(
    home: Home, *, asked: str | None, by_asset: bool, logical_date: datetime | None, run_after: datetime
) -> date:
    """The day asked for, else the logical date's, but never one that was unfinished when the run fell due.

    So the run that fires at 02:00 is for the day before, however late it starts or is retried. A run that
    the other DAG started stays on the newest day already run: time cannot be turned back afterwards.
    """
    if asked:
        return home.day_to_run(date.fromisoformat(asked))
    if by_asset and (newest := home.lake.snapshot().commit.day):
        return newest
    zone = ZoneInfo(home.settings.shop.timezone)
    yesterday = run_after.astimezone(zone).date() - timedelta(days=1)
    return min(logical_date.astimezone(zone).date(), yesterday) if logical_date else yesterday


def day_of_this_run(home: Home) -> date:
    context = get_current_context()
    run = context["dag_run"]
    try:
        return resolve_day(
            home,
            asked=context["params"]["day"],
            by_asset=run.run_type == "asset_triggered",
            logical_date=run.logical_date,
            run_after=run.run_after,
        )
    except NightfillError as error:  # a retry would not help
        raise AirflowFailException(str(error)) from None


def due_time_of_this_run() -> datetime | None:
    """None unless the schedule started it: a run that someone asked for is owed no delivery."""
    run = get_current_context()["dag_run"]
    return run.run_after if run.run_type == "scheduled" else None
