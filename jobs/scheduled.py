"""What each task of the DAGs does. It knows nothing of Airflow, so it can run in another environment.

Each task imports its own step, so that parsing a DAG loads neither Spark nor torch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from nightfill.errors import NightfillError
from nightfill.home import Home

OUTCOME = "Outcome: "  # starts the line on which `nightfill task` answers
DONE, REFUSED, WAITING = "done", "not begun", "waiting"


@dataclass(frozen=True)
class DagRun:
    kind: str  # as Airflow names it: scheduled, asset_triggered, manual or backfill
    run_after: datetime
    logical_date: datetime | None = None
    day: date | None = None  # the one asked for
    full: bool = False

    @property
    def due(self) -> datetime | None:
        """None unless the schedule started it: a run that someone asked for is owed no delivery."""
        return self.run_after if self.kind == "scheduled" else None

    def shop_day(self, home: Home) -> date:
        """The day asked for, else the logical date's, but none that was unfinished when the run fell due.

        So the run that fires at 02:00 is for the day before, however late it starts or is retried. A run that
        the other DAG started stays on the newest day already run: time cannot be turned back afterwards.
        """
        if self.day:
            return home.day_to_run(self.day)
        if self.kind == "asset_triggered" and (newest := home.lake.snapshot().commit.day):
            return newest
        zone = ZoneInfo(home.settings.shop.timezone)
        yesterday = self.run_after.astimezone(zone).date() - timedelta(days=1)
        return min(self.logical_date.astimezone(zone).date(), yesterday) if self.logical_date else yesterday


type Task = Callable[[Home, DagRun], str | None]
TASKS: dict[str, Task] = {}


def _task(work: Task) -> Task:
    TASKS[work.__name__] = work
    return work


@_task
def ingest(home: Home, run: DagRun) -> str | None:
    """Only a file's rows tell which day it is for, so each look loads what has arrived."""
    from nightfill.jobs.monitoring.schedule import keeps_waiting
    from nightfill.jobs.nightly.ingest import ingest

    day = run.shop_day(home)
    ingest(home)
    return WAITING if run.due and keeps_waiting(home, day, run.due) else None


@_task
def sessionize(home: Home, run: DagRun) -> None:
    from nightfill.jobs.nightly.sessionize import sessionize

    sessionize(home, run.shop_day(home))


@_task
def enrich(home: Home, run: DagRun) -> None:
    from nightfill.jobs.nightly.enrich import enrich

    enrich(home, full=run.full)


@_task
def recommend(home: Home, _: DagRun) -> None:
    from nightfill.jobs.nightly.recommend import recommend

    recommend(home)


@_task
def publish(home: Home, _: DagRun) -> None:
    from nightfill.jobs.nightly.publish import publish

    publish(home)


@_task
def check_arrival(home: Home, run: DagRun) -> None:
    from nightfill.jobs.monitoring.schedule import missing_day

    if run.due and (missing := missing_day(home, run.shop_day(home), run.due)):
        raise NightfillError(
            f"The delivery for {missing} is missing, so the night was published without it. "
            f"Put it in {home.inbox}, then clear this run or leave it to the next night."
        )


@_task
def check_deliveries(home: Home, _: DagRun) -> None:
    from nightfill.jobs.monitoring.checks import check_deliveries

    check_deliveries(home)


@_task
def check_output(home: Home, _: DagRun) -> None:
    from nightfill.jobs.monitoring.checks import check_output

    check_output(home)


@_task
def current_bundle(home: Home, _: DagRun) -> str | None:
    return home.registry.load().current


@_task
def train(home: Home, run: DagRun) -> str:
    from nightfill.jobs.training.train import train

    return train(home, run.shop_day(home)).status


@_task
def train_cart(home: Home, run: DagRun) -> None:
    from nightfill.jobs.training.cart import train_cart

    train_cart(home, run.shop_day(home))


@_task
def write_report(home: Home, _: DagRun) -> None:
    from nightfill.jobs.report import write_report

    write_report(home)


@_task
def prune(home: Home, _: DagRun) -> None:
    from nightfill.jobs.upkeep.prune import prune

    prune(home)


@_task
def publish_records(home: Home, _: DagRun) -> None:
    from nightfill.jobs.nightly.publish import publish_records

    publish_records(home)
