"""Keep a home and its tables from growing with time alone."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from nightfill.database.compaction import compact_tables
from nightfill.home import Home
from nightfill.jobs.publish import publish_records
from nightfill.jobs.weekly.forgetting import delete_overdue_bundles
from nightfill.steps import step
from nightfill.storage.compaction import merge_small_parts
from nightfill.storage.lake import size
from nightfill.storage.registry import Registry
from nightfill.storage.runs import Runs
from nightfill.storage.shopper_table import ShopperTable


@dataclass(frozen=True)
class Pruned:
    bundles: int
    runs: int
    files: int  # reports and Airflow's logs
    lake_bytes: tuple[int, int]  # before and after
    table_bytes: tuple[int, int]


@step
def prune(home: Home) -> Pruned:
    oldest = datetime.now(UTC) - timedelta(days=home.settings.prune.keep_days)
    delete_overdue_bundles(home)
    bundles = sum(_prune_bundles(home, registry) for registry in (home.registry, home.cart_registry))
    runs = _prune_runs(home, oldest)
    files = sum(_prune_files(home.root / folder, oldest) for folder in ("reports", "airflow/logs"))
    lake_before = size(home.lake.root)
    with home.lake.commit() as state:
        merge_small_parts(home.lake, state, tolerated=1)
        for table in ("histories", "enriched"):
            ShopperTable(home.lake, table).compact(state)
    publish_records(home)
    return Pruned(bundles, runs, files, (lake_before, size(home.lake.root)), compact_tables(home))


def _prune_bundles(home: Home, registry: Registry) -> int:
    """The latest bundle stays even if it was refused, so that someone can overrule the gate."""
    trainings = registry.load()
    promoted = [version for version, training in trainings.bundles.items() if training.status == "promoted"]
    needed = {trainings.current, home.lake.state().filled_version, *list(trainings.bundles)[-1:]}
    spare = trainings.bundles.keys() - needed - set(promoted[-home.settings.prune.keep_bundles :])
    registry.remove(spare)
    return len(spare)


def _prune_runs(home: Home, oldest: datetime) -> int:
    """Each step's last success and last failure stay, for `status`."""
    record = Runs.of(home.root)
    latest = {(run.step, run.status): run for run in record.runs}.values()
    before, record.runs = len(record.runs), [r for r in record.runs if r.started_at >= oldest or r in latest]
    record.store(home.root)
    return before - len(record.runs)


def _prune_files(folder: Path, oldest: datetime) -> int:
    """A folder goes once it is empty and has been left alone for as long."""
    old = [path for path in folder.rglob("*") if path.lstat().st_mtime < oldest.timestamp()]
    removed = 0
    for path in sorted(old, reverse=True):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            removed += 1
        elif not any(path.iterdir()):
            path.rmdir()
    return removed
