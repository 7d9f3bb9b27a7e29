"""How a home stands. Reads only the home, so it answers during a night and with the database down."""

from datetime import date, datetime
from pathlib import Path

from pydantic import BaseModel

from nightfill.home import Home
from nightfill.storage.deliveries import Delivery
from nightfill.storage.registry import Training
from nightfill.storage.runs import Run, Runs


class Status(BaseModel):
    format: int = 1
    home: Path
    published_day: date | None
    published_at: datetime | None
    days_behind: int | None  # counted from yesterday
    last_event_day: date | None
    bundle: Training | None
    files_loaded: int
    rows: dict[str, int]
    failed_files: list[Delivery]
    last_runs: list[Run]  # each step's latest


def status(home: Home) -> Status:
    runs, trainings, deliveries = Runs.of(home.root).runs, home.registry.load(), home.lake.state().deliveries
    published = next(
        (run for run in reversed(runs) if (run.step, run.status) == ("publish", "succeeded")), None
    )
    day = published.day if published else None
    loaded = [file for file in deliveries if file.status == "loaded"]
    counts = ("rows_read", "kept", "duplicate", "filtered", "rejected")
    return Status(
        home=home.root,
        published_day=day,
        published_at=published.finished_at if published else None,
        days_behind=max((home.day_to_run(None) - day).days, 0) if day else None,
        last_event_day=max((file.last_day for file in loaded if file.last_day), default=None),
        bundle=next((t for t in trainings.history if t.version and t.version == trainings.current), None),
        files_loaded=len(loaded),
        rows={count: sum(getattr(file, count) for file in loaded) for count in counts},
        failed_files=[file for file in deliveries if file.status == "failed"],
        last_runs=sorted({run.step: run for run in runs}.values(), key=lambda run: run.started_at),
    )
