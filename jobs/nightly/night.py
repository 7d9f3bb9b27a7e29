"""The night's steps, in order, in one process."""

from datetime import date

from nightfill.home import Home
from nightfill.jobs.monitoring.checks import check_night
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.exports import ExportFailed, write_any_exports
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.steps import locked


def nightly(home: Home, day: date | None = None, full: bool = False) -> None:
    """Ingest what is new and publish the state at the end of `day`. A bad file fails it afterwards."""
    day = home.day_to_run(day)
    with locked(home, "nightly"):
        ingest(home)
        try:
            run_night(home, day, full)
        except ExportFailed:
            check_night(home)  # a broken export must not hide the night's own alarms
            raise
        check_night(home)


def run_night(home: Home, day: date, full: bool = False) -> None:
    """From the events already ingested to Postgres and the exports."""
    with locked(home, "a night"):
        sessionize(home, day)
        enrich(home, full)
        recommend(home)
        publish(home)
        write_any_exports(home)
