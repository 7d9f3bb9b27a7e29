"""What training and rolling back do with a registry, whichever model it holds."""

import logging
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from pathlib import Path

from nightfill.errors import NightfillError
from nightfill.models.bundle import CHECKSUMS, BrokenBundle, checksum
from nightfill.models.gate import B, Candidate, Storable, Trial
from nightfill.models.log import to_date
from nightfill.models.periods import TooLittleData
from nightfill.storage.registry import Evaluation, Registry, Training, Trainings

log = logging.getLogger(__name__)


def train_and_record(
    registry: Registry, recipe: str, through: date | None, train: Callable[[], Candidate[Storable]]
) -> Training:
    """A refused or skipped candidate is an outcome, not an error."""
    facts: dict[str, object] = {"recipe": recipe, "trained_through": through}
    trainings = registry.load()
    try:
        candidate = train()
    except TooLittleData as error:
        facts |= {"version": None, "status": "skipped", "reason": str(error)}
    else:
        version = _store(registry, candidate.bundle)
        for earlier in trainings.history:
            if earlier.version == version:
                log.info("The same events and settings made bundle %s again, so nothing changes.", version)
                return earlier
        trainings.current = version if candidate.promoted else trainings.current
        facts |= {"version": version, "status": "promoted" if candidate.promoted else "refused"}
        facts |= {"reason": candidate.reason, "evaluations": evaluations(candidate.trials)}
    training = Training.model_validate(facts | {"trained_at": datetime.now(UTC)})
    trainings.history.append(training)
    registry.save(trainings)
    log.info("Training %s. %s", training.status, training.reason)
    return training


def evaluations(trials: Iterable[Trial]) -> list[Evaluation]:
    return [
        Evaluation(
            protocol=trial.protocol,
            system=system,
            metric=metric,
            queries=len(scores),
            period_start=to_date(trial.first_day),
            period_end=to_date(trial.last_day),
            **estimate._asdict(),
        )
        for trial in trials
        for system, scores in trial.scores.items()
        if len(scores)
        for metric, estimate in scores.estimates().items()
    ]


def bundle_to_beat(registry: Registry, load: Callable[[Path], B]) -> B | None:
    """A broken bundle must not stand in the way of the training that replaces it."""
    version = registry.load().current
    try:
        return load(registry.folder(version)) if version else None
    except BrokenBundle as error:
        log.warning("Bundle %s is refused (%s), so the training starts afresh.", version, error)
        return None


def version_to_restore(trainings: Trainings, version: str | None) -> str:
    """The named bundle, even a refused one, or else the one promoted before the current one."""
    bundles = {training.version: training for training in trainings.history if training.version}
    if version is None:
        earlier = list(bundles)[: list(bundles).index(trainings.current)] if trainings.current else []
        version = next((name for name in reversed(earlier) if bundles[name].status == "promoted"), None)
    if version not in bundles:
        missing = f"no bundle {version}" if version else "no earlier bundle"
        raise NightfillError(f"There is {missing}. `nightfill models` lists them.")
    return version


def _store(registry: Registry, bundle: Storable) -> str:
    files = bundle.files()
    version = f"{to_date(bundle.seen_through)}-{checksum(files[CHECKSUMS])[:8]}"
    registry.store(version, files)
    return version
