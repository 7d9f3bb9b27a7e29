"""Make another bundle the current one, and publish with it."""

import logging
from datetime import UTC, datetime

from nightfill.home import Home
from nightfill.jobs.night import run_night
from nightfill.jobs.publish import publish_records
from nightfill.jobs.ranking.bundles import load_bundle
from nightfill.jobs.weekly.forgetting import DEADLINE, delete_overdue_bundles, remembers_since
from nightfill.jobs.weekly.trainings import version_to_restore
from nightfill.steps import step
from nightfill.storage.registry import Training, Trainings
from nightfill.storage.runs import Runs

log = logging.getLogger(__name__)


@step
def rollback(home: Home, version: str | None = None) -> Training:
    """To the named bundle, even a refused one, or else to the one promoted before the current one."""
    delete_overdue_bundles(home)
    trainings = home.registry.load()
    bundles = trainings.bundles
    unfinished = trainings.current if _was_cut_short(home, trainings) else None
    version = version_to_restore(trainings, version or unfinished)
    if erased := remembers_since(home.registry, bundles[version]):
        log.warning(
            "Bundle %s was trained before a shopper was erased, so it will be deleted by %s.",
            version,
            (erased + DEADLINE).date(),
        )
    load_bundle(home, version)
    trainings.current, trainings.rolled_back_at = version, datetime.now(UTC)
    home.registry.save(trainings)
    if day := home.lake.state().day:
        run_night(home, day)
    else:
        publish_records(home)
    return bundles[version]


def _was_cut_short(home: Home, trainings: Trainings) -> bool:
    """Running the command again must then finish that rollback, not go back one bundle further."""
    began = trainings.rolled_back_at
    return began is not None and not any(
        run.step in {"rollback", "publish", "train"} and run.status == "succeeded" and run.finished_at > began
        for run in Runs.of(home.root).runs
        if run.finished_at
    )
