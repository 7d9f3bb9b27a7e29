"""What the two DAGs share: their assets, their defaults, and how a task is run."""

from datetime import date, timedelta
from typing import Any

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import Asset, AssetOrTimeSchedule, CronTriggerTimetable, Param, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from nightfill.dags.command import run_task
from nightfill.errors import Refused
from nightfill.home import Home
from nightfill.jobs.scheduled import TASKS, DagRun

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
    # Airflow takes False for a tenth of the period, so a deployment on a Sunday would train twice.
    lateness = run_at_once or timedelta(hours=1)
    timetable = CronTriggerTimetable(cron, timezone=home.settings.shop.timezone, run_immediately=lateness)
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


def perform(home: Home, name: str) -> str | None:
    """One of the tasks in nightfill.jobs.scheduled, for the current run."""
    context = get_current_context()
    its, params = context["dag_run"], context["params"]
    day = date.fromisoformat(params["day"]) if params["day"] else None
    run = DagRun(its.run_type.value, its.run_after, its.logical_date, day, params.get("full", False))
    try:
        if command := home.settings.schedule.command:
            return run_task(command, name, run)
        return TASKS[name](home, run)
    except Refused as error:  # a retry would not help
        raise AirflowFailException(str(error)) from None
