"""The weekly training, in time order, so that nothing is fitted or judged on days that it has seen.

    ... earlier days ...         | fitting days          | judged days
    train networks and weighers  | stop early, fit blend | score the candidate
                                 | then train on         | then train on
"""

import copy
from dataclasses import dataclass, field

import numpy as np

from nightfill.models.arrays import scatter
from nightfill.models.blend import Blend, Lessons
from nightfill.models.gaps import Fills
from nightfill.models.judging import enricher_alone, sasrec_alone, score_gaps, score_nights
from nightfill.models.lessons import evidence_lessons, night_lessons, past_gaps, past_nights, reserved
from nightfill.models.log import Log
from nightfill.models.metrics import Scores
from nightfill.models.model import Model
from nightfill.models.networks.training import Track, rank_quality, train
from nightfill.models.protocols import Cases, held_out, hide_sessions, replay, replay_sessions
from nightfill.models.ranker import Ranker

PERIODS = (7, 14, 28, 56)  # the first that holds enough sessions is used
ENOUGH_QUERIES, MIN_QUERIES = 200, 20
MAX_QUERIES = 4000
FILL_THRESHOLDS = (0.0, 0.1, 0.3, 0.5)
WARM_SHARE = 4  # a warm start takes this many times fewer epochs
MAX_ENTRIES_SEEN = 12_000_000  # over all epochs, so that a large shop takes fewer of them
FRESH_DAYS, FRESH_EPOCHS = 28, 3


class TooLittleData(Exception):
    pass


@dataclass(frozen=True)
class Periods:
    fit_from: int
    judge_from: int
    last: int

    @classmethod
    def of(cls, log: Log) -> "Periods":
        age = log.last_day - log.day[log.opens_session][replay_sessions(log)]
        counts = {days: int(np.bincount(age // days, minlength=2)[:2].min()) for days in PERIODS}
        usable = [days for days in PERIODS if counts[days] >= MIN_QUERIES and np.sum(age >= 2 * days) >= MIN_QUERIES]
        if not usable:
            raise TooLittleData(
                f"training needs three stretches of a week or more, each with {MIN_QUERIES} sessions of "
                f"returning shoppers, and the log has {len(age)} such sessions over {age.max(initial=-1) + 1} days"
            )
        days = next((days for days in usable if counts[days] >= ENOUGH_QUERIES), usable[-1])
        return cls(log.last_day - 2 * days + 1, log.last_day - days + 1, log.last_day)


@dataclass
class Week:
    """Trains `model` in place. A model that has been trained before makes it a warm start."""

    model: Model
    log: Log
    periods: Periods
    track: Track
    replay_scores: dict[str, Scores] = field(default_factory=dict)
    gap_scores: dict[str, Scores] = field(default_factory=dict)

    def run(self) -> Model:
        """Returns the model as it was when judged."""
        model, periods = self.model, self.periods
        earlier, fitting = self.log.before(periods.fit_from), self.nights(periods.fit_from, periods.judge_from - 1)
        share = WARM_SHARE if model.seen_through else 1
        model.take_in(earlier)
        validation = held_out(self.log.before(periods.judge_from), periods.fit_from).at_most(MAX_QUERIES)
        self._train_networks(earlier, share, validation)
        self._fit_gap_blend(earlier, share)
        if model.recipe.blends:
            self._choose_fills(validation)
        self._teach(model.next_blend, evidence_lessons(model, self._past(earlier, share), True), share)
        fitted = night_lessons(model, model.next_blend, fitting)
        model.next_blend.fit(fitted)
        unenriched = self._without_enrichment(fitting)
        self._train_on(self.log.before(periods.judge_from), fitted)

        judged, judging = copy.deepcopy(model), self.nights(periods.judge_from, periods.last)
        unenriched.weigher = judged.next_blend.weigher
        systems = {
            "candidate": judged,
            "candidate_without_fills": judged.variant(next_blend=unenriched, reads_fills_from=None),
            "sasrec": sasrec_alone(judged, None),
            "sasrec_with_fills": sasrec_alone(judged, 0.0),
        }
        self.replay_scores = score_nights(systems, judging)

        lessons = night_lessons(model, model.next_blend, judging)
        model.next_blend.fit(lessons)
        self._train_on(self.log, Lessons.joined([fitted, lessons]))
        return judged

    def nights(self, first: int, last: int) -> list[Cases]:
        return [cases.at_most(MAX_QUERIES // (last - first + 1)) for cases in replay(self.log, first, last)]

    def _past(self, log: Log, share: int):
        return past_nights(log, self.model.recipe.blend_queries // share) if self.model.recipe.blends else ()

    def _train_networks(self, log: Log, share: int, validation: Cases) -> None:
        model = self.model
        affordable = max(2, MAX_ENTRIES_SEEN // len(log)) if model.recipe.blends else np.inf
        for name, seen in (("enricher", log.where(~reserved(log)[log.session])), ("sasrec", log)):
            network = getattr(model, name)
            epochs = -(-min(network.recipe.max_epochs, affordable) // share)
            setattr(model, name, train(network, seen, epochs, model.recipe.seed, self.track, validation))

    def _train_on(self, log: Log, lessons: Lessons) -> None:
        """Catch up with the latest days, on the histories of the shoppers who were there."""
        model, blend = self.model, self.model.next_blend
        model.take_in(log)
        for days, epochs in ((None, 1), (FRESH_DAYS, FRESH_EPOCHS)):
            fresh = log if days is None else log.where(np.isin(log.user, log.user[log.day > log.last_day - days]))
            for name, seen in (("enricher", fresh.where(~reserved(fresh)[fresh.session])), ("sasrec", fresh)):
                network = getattr(model, name)
                setattr(model, name, train(network, seen, min(epochs, network.recipe.max_epochs), log.last_day, self.track))
        if blend.weigher:
            blend.weigher = blend.weigher.taught(lessons, 2, model.recipe.seed, self.track, rate=1e-3)

    def _teach(self, blend: Blend, lessons: Lessons | None, share: int) -> None:
        if blend.weigher and lessons:
            recipe = self.model.recipe
            blend.weigher = blend.weigher.taught(lessons, recipe.blend_epochs, recipe.seed, self.track, 6e-3 / share)

    def _fit_gap_blend(self, log: Log, share: int) -> None:
        model, blend = self.model, self.model.gap_blend
        if blend.weigher:
            self._teach(blend, evidence_lessons(model, past_gaps(log, model.recipe.blend_queries // share), False), share)
        hidden = hide_sessions(log, reserved(log)).at_most(2 * MAX_QUERIES)
        if len(hidden) < 2:
            return
        ranker = Ranker(model, hidden.log)
        lessons = ranker.lessons(hidden, blend.networks, None)
        blend.fit(lessons)
        model.calibration.fit(blend, lessons)
        self.gap_scores = {"candidate": score_gaps(model, hidden), "enricher": score_gaps(enricher_alone(model), hidden)}

    def _choose_fills(self, validation: Cases) -> None:
        """SASRec reads the fills above whichever confidence serves it best, if any does."""
        gaps, picks = Ranker(self.model, validation.log).recent_fills(validation.gaps.user)
        quality: dict[float | None, float] = {None: rank_quality(self.model.sasrec, validation)}
        for threshold in FILL_THRESHOLDS:
            read = (picks.items[:, 0] >= 0) & (picks.scores[:, 0] >= threshold)
            quality[threshold] = rank_quality(self.model.sasrec, validation, Fills(gaps.cut[read], picks.items[read, 0]))
        self.model.reads_fills_from = max(quality, key=quality.__getitem__)

    def _without_enrichment(self, nights: list[Cases]) -> Blend:
        blend = Blend(["sasrec"], self.model.next_blend.weigher)
        blend.fit(night_lessons(self.model.variant(next_blend=blend, reads_fills_from=None), blend, nights))
        return blend
