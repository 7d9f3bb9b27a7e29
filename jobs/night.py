"""The night's steps, in order, in one process."""

from datetime import date

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.steps import locked, step
from nightfill.storage.runs import Runs


def nightly(home: Home, day: date | None = None, full: bool = False) -> None:
    """Ingest what is new and publish the state at the end of `day`. A bad file fails it afterwards."""
    day = home.day_to_run(day)
    from nightfill.jobs.ingest import ingest

    with locked(home, "nightly"):
        ingest(home)
        run_night(home, day, full)
        check_deliveries(home)


def run_night(home: Home, day: date, full: bool = False) -> None:
    """From the events already ingested to Postgres."""
    # Imported here so that check_deliveries, a task of its own, loads neither Spark nor torch.
    from nightfill.jobs.enrich import enrich
    from nightfill.jobs.publish import publish
    from nightfill.jobs.recommend import recommend
    from nightfill.jobs.sessionize import sessionize

    sessionize(home, day)
    enrich(home, full)
    recommend(home)
    publish(home)


@step
def check_deliveries(home: Home) -> None:
    """Fail once for each file that could not be read."""
    record = Runs.of(home.root)
    failed = [file for file in home.lake.state().deliveries if file.status == "failed"]
    unreported = [file for file in failed if file.file_id not in record.reported_files]
    record.reported_files = [file.file_id for file in failed]
    record.store(home.root)
    if unreported:
        first, others = unreported[0], len(unreported) - 1
        raise NightfillError(
            f"{first.path} was not loaded. {first.error}"
            + (f" `nightfill status` names {others} more." if others else "")
        )
