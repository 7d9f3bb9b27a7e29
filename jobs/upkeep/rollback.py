"""Make another bundle the current one."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from nightfill.errors import Refused
from nightfill.home import Home
from nightfill.jobs.bundles import load_bundle, load_cart_model
from nightfill.jobs.nightly.exports import ExportFailed
from nightfill.jobs.nightly.night import run_night
from nightfill.jobs.nightly.publish import publish_records
from nightfill.jobs.steps import step
from nightfill.jobs.upkeep.forgetting import DEADLINE, delete_overdue_bundles, remembers_since
from nightfill.storage.registry import Registry, Training
from nightfill.storage.runs import Runs

log = logging.getLogger(__name__)


@step
def rollback(home: Home, version: str | None = None) -> Training:
    """Publish the night again with the named bundle, even a refused one, or else with the one before."""
    training = _restore(home, home.registry, version or _unfinished(home), load_bundle)
    if day := home.lake.snapshot().commit.day:
        try:
            run_night(home, day)
        except ExportFailed as error:  # or running it again would go back one further
            log.warning("%s", error)
    else:
        publish_records(home)
    return training


@step
def rollback_cart(home: Home, version: str | None = None) -> Training:
    return _restore(home, home.cart_registry, version, load_cart_model)


def _restore(
    home: Home, registry: Registry, version: str | None, load: Callable[[Home, str], object]
) -> Training:
    """A bundle that was rolled back from is never again the one before, unless it is named."""
    delete_overdue_bundles(home)
    trainings = registry.load()
    bundles, versions = trainings.bundles, list(trainings.bundles)
    earlier = versions[: versions.index(trainings.current)] if trainings.current else []
    standing = [
        name for name in earlier if bundles[name].status == "promoted" and not bundles[name].rolled_back
    ]
    version = version or next(reversed(standing), None)
    if version is None or version not in bundles:
        missing = f"no bundle {version}" if version else "no earlier bundle"
        raise Refused(f"There is {missing}, or it was deleted. `nightfill models` lists them.")
    load(home, version)
    if erased := remembers_since(registry, bundles[version]):
        deadline = (erased + DEADLINE).date()
        log.warning(
            "Bundle %s was trained before a shopper was erased, so it will be deleted by %s.",
            version,
            deadline,
        )
    for later in versions[versions.index(version) :]:
        bundles[later].rolled_back = later != version
    trainings.current, trainings.rolled_back_at = version, datetime.now(UTC)
    registry.save(trainings)
    return bundles[version]


def _unfinished(home: Home) -> str | None:
    """The bundle of a rollback that was cut short. Running it again must not go back one further."""
    trainings = home.registry.load()
    began = trainings.rolled_back_at
    succeeded = (run for run in Runs.load(home.store).runs if run.status == "succeeded" and run.finished_at)
    ends = (run.finished_at for run in succeeded if run.step in {"rollback", "publish", "train"})
    return trainings.current if began and not any(end and end > began for end in ends) else None
