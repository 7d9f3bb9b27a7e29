"""Keep a home from growing with time alone."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from nightfill.home import Home
from nightfill.jobs.nightly.publish import publish_records
from nightfill.jobs.steps import step
from nightfill.jobs.upkeep.forgetting import delete_overdue_bundles
from nightfill.storage.registry import Registry
from nightfill.storage.runs import Runs
from nightfill.storage.schemas import DELIVERED
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.store import Store


@dataclass(frozen=True)
class Pruned:
    bundles: int
    runs: int
    files: int  # reports and Airflow's logs
    lake_bytes: tuple[int, int]  # of the live parts, before and after


@step
def prune(home: Home) -> Pruned:
    oldest = datetime.now(UTC) - timedelta(days=home.settings.prune.keep_days)
    delete_overdue_bundles(home)
    bundles = sum(_prune_bundles(home, registry) for registry in home.registries.values())
    runs = _prune_runs(home.store, oldest)
    files = _prune_files(home.store, "reports", oldest)
    files += _prune_files(Store(home.local_folder), "airflow/logs", oldest)
    with home.lake.transaction() as lake:
        before = lake.size()
        lake.reseal()
        lake.merge_small_parts(*DELIVERED, tolerated=1)
        for table in ("histories", "fills", "panel"):
            ShopperTable(lake, table).compact()
    publish_records(home)
    return Pruned(bundles, runs, files, (before, lake.size()))


def _prune_bundles(home: Home, registry: Registry) -> int:
    """The latest bundle stays even if it was refused, so that someone can overrule the gate."""
    trainings, night = registry.load(), home.lake.snapshot().commit.night
    promoted = [
        version for version, t in trainings.bundles.items() if t.status == "promoted" and not t.rolled_back
    ]
    needed = {trainings.current, night and night.bundle, *list(trainings.bundles)[-1:]}
    spare = trainings.bundles.keys() - needed - set(promoted[-home.settings.prune.keep_bundles :])
    registry.remove(spare)
    return len(spare)


def _prune_runs(store: Store, oldest: datetime) -> int:
    """Each step's last success and last failure stay, for `status`."""
    with Runs.editing(store) as record:
        latest = {(run.step, run.status): run for run in record.runs}.values()
        before, record.runs = (
            len(record.runs),
            [r for r in record.runs if r.started_at >= oldest or r in latest],
        )
        return before - len(record.runs)


def _prune_files(store: Store, folder: str, oldest: datetime) -> int:
    """A folder goes once it is empty and has been left alone for as long."""
    old = {
        name: info
        for name, info in store.list(folder, recursive=True).items()
        if info.mtime and info.mtime < oldest
    }
    for name, info in reversed(old.items()):
        if info.is_file or not store.list(name):
            store.delete(name)
    return sum(info.is_file for info in old.values())
