"""What training and rolling back do with a registry, whichever model it holds."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime

from nightfill.errors import Refused
from nightfill.jobs.ranking.bundles import read_files
from nightfill.jobs.weekly.forgetting import START_AFRESH, WAIVE_GATE, is_due, remembers_since
from nightfill.models.data.interactions import to_date
from nightfill.models.training.bundle_files import CHECKSUMS, BrokenBundle, checksum
from nightfill.models.training.gate import B, Challenger, Comparison, Storable
from nightfill.models.training.periods import TooLittleData
from nightfill.storage.registry import Evaluation, Registry, Training, Trainings

log = logging.getLogger(__name__)


def train_and_record(
    registry: Registry,
    recipe: str,
    through: date | None,
    train: Callable[[], Challenger[B]],
    is_warm: Callable[[B], bool] = lambda _: False,
) -> Training:
    """A refused or skipped candidate is an outcome. `is_warm` tells if it started from the current bundle."""
    facts: dict[str, object] = {"recipe": recipe, "trained_through": through}
    trainings = registry.load()
    current = trainings.current_training
    try:
        candidate = train()
    except TooLittleData as error:
        facts |= {"version": None, "status": "skipped", "reason": str(error)}
    else:
        if current and is_warm(candidate.bundle):
            facts["inherits_from"] = current.line_began_at
        elif current and not candidate.promoted and is_due(registry, current, WAIVE_GATE):
            candidate = _with_gate_waived(candidate, current)
        version = _store(registry, candidate.bundle)
        earlier = trainings.bundles.get(version)
        needed = candidate.promoted and (not current or is_due(registry, current, START_AFRESH))
        if earlier and not needed and not remembers_since(registry, earlier):
            log.info("The same events and settings made bundle %s again, so nothing changes.", version)
            return earlier
        # The same weights, made again after an erasure, are thereby shown to hold nothing of that shopper.
        trainings.history = [training for training in trainings.history if training.version != version]
        trainings.current = version if candidate.promoted else trainings.current
        facts |= {"version": version, "status": "promoted" if candidate.promoted else "refused"}
        facts |= {"reason": candidate.reason, "evaluations": evaluations(candidate.comparisons)}
    training = Training.model_validate(facts | {"trained_at": datetime.now(UTC)})
    trainings.history.append(training)
    registry.save(trainings)
    return training


def evaluations(comparisons: Iterable[Comparison]) -> list[Evaluation]:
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
        for trial in comparisons
        for system, scores in trial.scores.items()
        if len(scores)
        for metric, estimate in scores.estimates().items()
    ]


def bundle_to_beat(registry: Registry, load: Callable[[Mapping[str, bytes]], B]) -> B | None:
    """A broken bundle must not stand in the way of the training that replaces it."""
    version = registry.load().current
    try:
        return load(read_files(registry.folder(version))) if version else None
    except BrokenBundle as error:
        log.warning("Bundle %s is refused (%s), so the training starts afresh.", version, error)
        return None


def version_to_restore(trainings: Trainings, version: str | None) -> str:
    """The named bundle, even a refused one, or else the one promoted before the current one."""
    bundles = trainings.bundles
    if version is None:
        earlier = list(bundles)[: list(bundles).index(trainings.current)] if trainings.current else []
        version = next((name for name in reversed(earlier) if bundles[name].status == "promoted"), None)
    if version not in bundles:
        missing = f"no bundle {version}" if version else "no earlier bundle"
        raise Refused(f"There is {missing}, or it was deleted. `nightfill models` lists them.")
    return version


def _with_gate_waived(candidate: Challenger[B], current: Training) -> Challenger[B]:
    """A lower score no longer counts against it. Having diverged, or ending on an earlier day, still does."""
    bundle = candidate.bundle
    is_older = current.trained_through and to_date(bundle.seen_through) < current.trained_through
    if is_older or not all(tensor.isfinite().all() for tensor in bundle.weights()):
        return candidate
    reason = f"{candidate.reason} It is promoted all the same, to be rid of an erased shopper."
    return replace(candidate, promoted=True, reason=reason)


def _store(registry: Registry, bundle: Storable) -> str:
    files = bundle.files()
    version = f"{to_date(bundle.seen_through)}-{checksum(files[CHECKSUMS])[:8]}"
    registry.store(version, files)
    return version
