"""One training, in time order, so that nothing is fitted or judged on days that it has seen.

earlier days                    fitting days                  judged days
train networks and weighers  |  stop early, fit the blend,  |  score the candidate,
                             |  then train on               |  then train on
"""

import copy
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from nightfill.models.arrays import Bools, scatter
from nightfill.models.blend import Blend, Lessons
from nightfill.models.judging import enricher_alone, sasrec_alone, score_gaps, score_nights
from nightfill.models.lessons import evidence_lessons, night_lessons, past_gaps, past_nights, reserved
from nightfill.models.log import Log
from nightfill.models.metrics import K, Scores, Tenth, tenths
from nightfill.models.model import Model
from nightfill.models.networks.training import Track, rank_quality, train
from nightfill.models.periods import MAX_QUERIES, Periods
from nightfill.models.protocols import Cases, held_out, hide_sessions
from nightfill.models.ranker import Ranker, confident

logger = logging.getLogger(__name__)

FILL_THRESHOLDS = (0.0, 0.1, 0.3, 0.5)
WARM_EFFORT = 0.25  # of the epochs and lessons that a training from scratch takes
FRESH_DAYS, FRESH_EFFORT = 28, 0.125
WEIGHER_RATE = 0.015


@dataclass
class Week:
    """Trains `model` in place. A model that has been trained before makes it a warm start."""

    model: Model
    log: Log
    periods: Periods
    track: Track
    replay_scores: dict[str, Scores] = field(default_factory=dict)
    gap_scores: dict[str, Scores] = field(default_factory=dict)
    gap_tenths: dict[str, Tenth] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.recipe = self.model.recipe
        self.effort = WARM_EFFORT if self.model.seen_through else 1
        self.queries = int(self.recipe.blend_queries * self.effort)

    def run(self) -> Model:
        """Returns the model as it was when judged."""
        model, log, periods = self.model, self.log, self.periods
        earlier, unjudged = log.before(periods.fit_from), log.before(periods.judge_from)
        validation = held_out(unjudged, periods.fit_from).at_most(MAX_QUERIES)
        hidden = hide_sessions(earlier, reserved(earlier)).at_most(int(2 * MAX_QUERIES * self.effort**0.5))
        judges = scatter(log.user_hash[hidden.gaps.user], 0) < 0.5
        model.take_in(earlier)
        # Each stops on its own task: the enricher overfits gaps while it still gains on the next session.
        self._train_networks(earlier, self.effort, enricher=hidden.where(~judges), sasrec=validation)
        self._fit_gap_blend(earlier, hidden, judges)
        self._choose_fills(validation)
        self._teach(model.next_blend, past_nights(earlier, self.queries), still_open=True)

        fitted = night_lessons(model, periods.fitting_nights(log))
        model.next_blend.fit(fitted)
        without_fills = Blend(["sasrec"], model.next_blend.weigher)
        unenriched = model.variant(next_blend=without_fills, reads_fills_from=None)
        without_fills.fit(night_lessons(unenriched, periods.fitting_nights(log)))
        self._train_on(unjudged, fitted)

        judged = copy.deepcopy(model)
        without_fills.weigher = judged.next_blend.weigher
        systems = {
            "candidate": judged,
            "candidate_without_fills": judged.variant(next_blend=without_fills, reads_fills_from=None),
            "sasrec": sasrec_alone(judged, None),
            "sasrec_with_fills": sasrec_alone(judged, 0.0),
        }
        self.replay_scores = score_nights(systems, self.track(periods.judged_nights(log), "Judging"))

        fitted = Lessons.joined([fitted, night_lessons(model, periods.judged_nights(log))])
        model.next_blend.fit(fitted)
        self._train_on(log, fitted)
        return judged

    def _train_networks(self, log: Log, effort: float, **validations: Cases) -> None:
        """For that share of each network's epochs, and at least one."""
        for name, seen in (("enricher", log.where(~reserved(log)[log.session])), ("sasrec", log)):
            network = getattr(self.model, name)
            epochs = max(1, round(effort * network.recipe.epochs_for(len(self.log))))
            seed = self.recipe.seed + self.model.seen_through
            setattr(self.model, name, train(network, seen, epochs, seed, self.track, validations.get(name)))

    def _train_on(self, log: Log, lessons: Lessons) -> None:
        """Catch up with the latest days, ending on the shoppers who were there."""
        self.model.take_in(log)
        self._train_networks(log, 0)
        self._train_networks(
            log.where(np.isin(log.user, log.user[log.day > log.last_day - FRESH_DAYS])), FRESH_EFFORT
        )
        if weigher := self.model.next_blend.weigher:
            self.model.next_blend.weigher = weigher.taught(
                lessons, 2, WEIGHER_RATE / 10, self.recipe.seed, self.track
            )

    def _teach(self, blend: Blend, past: Iterable[Cases], still_open: bool) -> None:
        if blend.weigher and (
            lessons := evidence_lessons(self.model, self.track(past, "Counting"), still_open)
        ):
            epochs, rate = self.recipe.blend_epochs, WEIGHER_RATE * self.effort
            blend.weigher = blend.weigher.taught(lessons, epochs, rate, self.recipe.seed, self.track)
            # The reserved sessions alone are too few to learn what the evidence says of confidence.
            if not still_open:
                self.model.calibration.fit(Blend([], blend.weigher), lessons, ridge=20)

    def _fit_gap_blend(self, log: Log, hidden: Cases, judges: Bools) -> None:
        """Half of the reserved sessions fit the blend and the other half judge it; then all calibrate it."""
        model, blend = self.model, self.model.gap_blend
        self._teach(blend, past_gaps(log, 2 * self.queries), still_open=False)
        if judges.all() or not judges.any():
            logger.warning("Too few shoppers have three sessions to calibrate the fills' confidence.")
        else:
            lessons = Ranker(model, hidden.log).lessons(hidden, blend, None)
            blend.fit(lessons.where(~judges))
            model.calibration.fit(blend, lessons.where(~judges))
            judged = hidden.where(judges)
            picks = Ranker(model, judged.log).fill(judged.gaps, K)
            self.gap_scores = {
                "candidate": Scores.of(judged, picks.items),
                "enricher": score_gaps(enricher_alone(model), judged),
            }
            self.gap_tenths = tenths(judged, picks.items, picks.scores)
            model.calibration.fit(blend, lessons)

    def _choose_fills(self, validation: Cases) -> None:
        """SASRec reads the fills above whichever confidence serves it best, if any does."""
        if self.recipe.blends and len(validation):
            recent = Ranker(self.model, validation.log).recent_fills(validation.gaps.user)
            self.model.reads_fills_from = max(
                (None, *FILL_THRESHOLDS),
                key=lambda threshold: rank_quality(
                    self.model.sasrec, validation, confident(*recent, threshold)
                ),
            )
