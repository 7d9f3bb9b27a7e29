"""How a home stands. It reads only small records, so it answers during a night or with the database down."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from nightfill.home import Home
from nightfill.jobs.monitoring.hits import DayHits, Hits
from nightfill.jobs.monitoring.schedule import expected_day
from nightfill.jobs.monitoring.vitals import Vitals
from nightfill.jobs.monitoring.volumes import Volume, overdue_day
from nightfill.storage.deliveries import ROW_COUNTS, Delivery
from nightfill.storage.registry import Training
from nightfill.storage.runs import Run, Runs
from nightfill.storage.snapshot import Snapshot

# A night does not redo these, so it does not make up for their failure.
WEEKLY_STEPS = {"train", "train_cart", "write_report", "prune"}
NOTICE_LASTS = timedelta(days=7)


class Status(BaseModel):
    format: int = 1
    home: Path | str  # a bucket's address is text
    problems: list[str]  # empty when all is well
    notices: list[str]  # what may be as intended
    stale: bool
    published_day: date | None
    published_at: datetime | None
    days_behind: int | None  # counted from yesterday
    last_event_day: date | None
    missing_days: list[date]
    volumes: list[Volume]  # the four weeks that end with the published day
    unknown_item_share: float | None
    hits: DayHits | None  # of the latest day counted
    bundle: Training | None
    bundle_age_days: float | None
    files_loaded: int
    rows: dict[str, int]
    failed_files: list[Delivery]
    failed_runs: list[Run]
    last_runs: list[Run]  # each step's latest


def status(home: Home) -> Status:
    now, night, last_runs = datetime.now(UTC), Vitals.load(home.store), _last_runs(home)
    lake = home.lake.snapshot()
    bundle, deliveries = home.registry.load().current_training, lake.deliveries
    loaded = [file for file in deliveries if file.status == "loaded"]
    failed_files = [file for file in deliveries if file.status == "failed"]
    failed_runs = [run for run in last_runs if _is_unmended(run, night)]
    staleness = _staleness(night, expected_day(home, now))
    return Status(
        home=home.root if isinstance(home.root, Path) else str(home.root),
        problems=[
            *staleness,
            *filter(None, [night.output_alarm]),
            *(f"The last {run.step} {_ending(run)}" for run in failed_runs),
            *(f"{file.path} was not loaded. {file.error}" for file in failed_files),
        ],
        notices=list(_notices(lake, now)),
        stale=bool(staleness),
        published_day=night.day,
        published_at=night.published_at,
        days_behind=max((home.day_to_run(None) - night.day).days, 0) if night.day else None,
        last_event_day=max((file.last_day for file in loaded if file.last_day), default=None),
        missing_days=[volume.day for volume in night.volumes if volume.missing],
        volumes=night.volumes,
        unknown_item_share=night.unknown_item_share,
        hits=max(Hits.load(home.store).days, key=lambda row: row.day, default=None),
        bundle=bundle,
        bundle_age_days=round((now - bundle.trained_at).total_seconds() / 86400, 2) if bundle else None,
        files_loaded=len(loaded),
        rows={count: sum(getattr(file, count) for file in loaded) for count in ROW_COUNTS},
        failed_files=failed_files,
        failed_runs=failed_runs,
        last_runs=last_runs,
    )


def _notices(lake: Snapshot, now: datetime) -> Iterator[str]:
    for path in lake.commit.night.cut_catalogs if lake.commit.night else ():
        yield f"{path} lost over half its items, so none went off sale. Set input.catalog.full to settle it."
    loaded = {delivery.file_id: delivery for delivery in lake.deliveries if delivery.is_loaded_log}
    for delivery in {delivery.path: delivery for delivery in loaded.values()}.values():
        if delivery.lacks and delivery.lacks[0] in loaded and now - delivery.ingested_at < NOTICE_LASTS:
            earlier, count = delivery.lacks
            yield (
                f"The new version of {delivery.path} lacks {count:,} event(s) of the one before, which stay. "
                f"If it corrects that one, run `nightfill retract {earlier}`."
            )


def _staleness(night: Vitals, expected: date) -> list[str]:
    if night.day is None:
        return ["No night has been published. Run `nightfill nightly`."]
    if night.day < expected:
        fix = "Once the later days are delivered, run `nightfill nightly`."
        return [f"The data is stale: it ends with {night.day}, not {expected}. {fix}"]
    if missing := overdue_day(night.volumes, night.lag(night.day)):
        return [f"The data is stale: {missing} had no delivery. Deliver it, then run `nightfill nightly`."]
    return []


def _is_unmended(run: Run, night: Vitals) -> bool:
    if run.status not in {"failed", "interrupted"} or run.step == "check_deliveries":  # its file is named
        return False
    published_since = night.published_at and night.published_at > (run.finished_at or run.started_at)
    return run.step in WEEKLY_STEPS or not published_since


def _ending(run: Run) -> str:
    return f"failed. {run.error}" if run.status == "failed" else "was cut short. Run it again."


def _last_runs(home: Home) -> list[Run]:
    """A run that is marked as running while nobody holds its lock has died."""
    running = [run for run in Runs.load(home.store).runs if run.status == "running"]
    dead = {run.run_id for run in running if not home.store.is_locked(run.lock)}
    runs = Runs.load(home.store).runs  # again, since one may just have ended
    for run in runs:
        run.status = "interrupted" if run.status == "running" and run.run_id in dead else run.status
    return sorted({run.step: run for run in runs}.values(), key=lambda run: run.started_at)
