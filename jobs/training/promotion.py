"""One training of either model, from the bundle that it has to beat to its record in the registry."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from nightfill.home import Home
from nightfill.jobs.steps import locked
from nightfill.jobs.upkeep.forgetting import START_AFRESH, WAIVE_GATE, is_due, remembers_since
from nightfill.models.data.interactions import to_date
from nightfill.models.training.bundle_files import CHECKSUMS, BrokenBundle, checksum
from nightfill.models.training.gate import NO_SHORTFALL, Challenger, Comparison, Shortfall, Storable
from nightfill.models.training.periods import TooLittleData
from nightfill.storage.registry import Evaluation, Registry, Training

log = logging.getLogger(__name__)


@dataclass
class TrainingRun:
    """Make it before reading the lake: a shopper who is erased after that may be in the weights."""

    home: Home
    registry: Registry
    began: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        self.current = self.registry.load().current_training

    def bundle_to_beat[B](self, load: Callable[[Mapping[str, bytes]], B]) -> B | None:
        """A broken bundle must not stand in the way of the training that replaces it."""
        version = self.current.version if self.current else None
        try:
            return load(self.registry.files(version)) if version else None
        except BrokenBundle as error:
            log.warning("Bundle %s is refused (%s), so the training starts afresh.", version, error)
            return None

    def record[B: Storable](
        self,
        through: date | None,
        train: Callable[[Shortfall], Challenger[B]],
        is_warm: Callable[[B], bool] = lambda _: False,
    ) -> Training:
        """Train, and take the home's lock only then. `is_warm`: it started from the current bundle."""
        recipe = self.home.settings.train.recipe
        training = Training(
            version=None,
            status="skipped",
            reason="",
            recipe=recipe,
            trained_through=through,
            trained_at=self.began,
        )
        try:
            challenger = train(Shortfall(*self.current.shortfall) if self.current else NO_SHORTFALL)
        except TooLittleData as error:
            training.reason, challenger = str(error), None
        if challenger and self.current and is_warm(challenger.bundle):
            training.inherits_from = self.current.line_began_at
        with locked(self.home, "a promotion"):
            if challenger:
                return self._store(training, self._overruled(challenger, training))
            trainings = self.registry.load()
            trainings.history.append(training)
            self.registry.save(trainings)
            return training

    def _overruled[B: Storable](self, challenger: Challenger[B], training: Training) -> Challenger[B]:
        now = self.registry.load().current
        if challenger.promoted and now and now != (self.current and self.current.version):
            reason = (
                f"Bundle {now} was restored while it trained, and was not the one that it met. Train again."
            )
            return replace(challenger, promoted=False, reason=reason)
        if (
            challenger.refused_for_score
            and not training.inherits_from
            and is_due(self.registry, self.current, WAIVE_GATE)
        ):
            reason = f"{challenger.reason} It is promoted all the same, to be rid of an erased shopper."
            return replace(challenger, promoted=True, reason=reason, shortfall=NO_SHORTFALL)
        return challenger

    def _store(self, training: Training, challenger: Challenger[Storable]) -> Training:
        files, trainings = challenger.bundle.files(), self.registry.load()
        version = f"{to_date(challenger.bundle.seen_through)}-{checksum(files[CHECKSUMS])[:8]}"
        self.registry.add(version, files)
        earlier, current = trainings.bundles.get(version), trainings.current_training
        needed = challenger.promoted and (not current or is_due(self.registry, current, START_AFRESH))
        if earlier and not needed and not remembers_since(self.registry, earlier):
            log.info("The same events and settings made bundle %s again, so nothing changes.", version)
            return earlier
        training.version, training.status = version, "promoted" if challenger.promoted else "refused"
        training.reason, training.evaluations = challenger.reason, evaluations(challenger.comparisons)
        training.best_baseline, training.shortfall = challenger.best_baseline, challenger.shortfall
        training.curves = list(challenger.curves)
        # The same weights, made again after an erasure, are thereby shown to hold nothing of that shopper.
        trainings.history = [*(other for other in trainings.history if other.version != version), training]
        trainings.current = version if challenger.promoted else trainings.current
        self.registry.save(trainings)
        return self.registry.load().history[-1]


def evaluations(comparisons: Iterable[Comparison]) -> list[Evaluation]:
    return [
        Evaluation(
            protocol=comparison.protocol,
            system=system,
            metric=metric,
            queries=len(scores),
            period_start=to_date(comparison.first_day),
            period_end=to_date(comparison.last_day),
            **estimate._asdict(),
        )
        for comparison in comparisons
        for system, scores in comparison.scores.items()
        if len(scores)
        for metric, estimate in scores.estimates().items()
    ]
