"""The weekly job: train a candidate, judge it, and promote or refuse it."""

import logging
from collections.abc import Iterable
from datetime import UTC, date, datetime

from nightfill.home import Home
from nightfill.jobs.model_inputs import device, log_through, recipe
from nightfill.models.bundle import CHECKSUMS, BrokenBundle, Bundle, checksum
from nightfill.models.candidate import Trial, train_candidate
from nightfill.models.log import to_date
from nightfill.models.periods import TooLittleData
from nightfill.progress import track
from nightfill.steps import step
from nightfill.storage.registry import Evaluation, Training

log = logging.getLogger(__name__)


@step
def train(home: Home, day: date | None = None) -> Training:
    """On the events through `day`. A refused or skipped candidate is an outcome, not an error."""
    shop, trainings = log_through(home, home.day_to_run(day)), home.registry.load()
    through = to_date(shop.last_day) if len(shop) else None
    facts: dict[str, object] = {"recipe": home.settings.train.recipe, "trained_through": through}
    log.info("Training on %s through %s.", device(home), through or "an empty log")
    if not shop.predicts_purchases:
        log.warning("The log has too few purchases, so the models predict views and carts as well.")
    try:
        candidate = train_candidate(shop, recipe(home), _current(home), device(home), track)
    except TooLittleData as error:
        facts |= {"version": None, "status": "skipped", "reason": str(error)}
    else:
        version = _store(home, candidate.bundle)
        for earlier in trainings.history:
            if earlier.version == version:
                log.info("The same events and settings made bundle %s again, so nothing changes.", version)
                return earlier
        trainings.current = version if candidate.promoted else trainings.current
        facts |= {"version": version, "status": "promoted" if candidate.promoted else "refused"}
        facts |= {"reason": candidate.reason, "evaluations": evaluations(candidate.trials)}
    training = Training.model_validate(facts | {"trained_at": datetime.now(UTC)})
    trainings.history.append(training)
    home.registry.save(trainings)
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


def _current(home: Home) -> Bundle | None:
    """A broken bundle must not stand in the way of the training that replaces it."""
    version = home.registry.load().current
    try:
        return Bundle.load(home.registry.folder(version), device(home)) if version else None
    except BrokenBundle as error:
        log.warning("Bundle %s is refused (%s), so the training starts afresh.", version, error)
        return None


def _store(home: Home, bundle: Bundle) -> str:
    files = bundle.files()
    version = f"{to_date(bundle.served.seen_through)}-{checksum(files[CHECKSUMS])[:8]}"
    home.registry.store(version, files)
    return version
