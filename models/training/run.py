"""One training, in time order, so that nothing is fitted or judged on days that it has seen.

earlier days                    fitting days                  judged days
train networks and scorers   |  stop early, fit the blend,  |  score the challenger,
                             |  then train on               |  then train on
"""

import copy
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nightfill.models.data.arrays import Bools, scatter
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases, held_out, hide_sessions
from nightfill.models.evaluation.metrics import CalibrationBin, K, Scores, calibration_bins
from nightfill.models.evaluation.systems import enricher_alone, sasrec_alone, score_gaps, score_nights
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import rank_quality, train
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker, confident
from nightfill.models.training.examples import (
    feature_examples,
    night_examples,
    past_gaps,
    past_nights,
    reserved,
)
from nightfill.models.training.periods import MAX_QUERIES, Periods

logger = logging.getLogger(__name__)

FILL_THRESHOLDS = (0.0, 0.1, 0.3, 0.5)
WARM_EFFORT = 0.25  # of the epochs and examples that a training from scratch takes
FRESH_DAYS, FRESH_EFFORT = 28, 0.125
SCORER_RATE = 0.015


@dataclass
class TrainingRun:
    """Trains `model` in place. A model that has been trained before makes it a warm start."""

    model: Model
    data: Interactions
    periods: Periods
    repeats: bool  # the shop's setting
    progress: Progress
    replay_scores: dict[str, Scores] = field(default_factory=dict)
    gap_scores: dict[str, Scores] = field(default_factory=dict)
    gap_bins: dict[str, CalibrationBin] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.recipe = self.model.recipe
        self.effort = WARM_EFFORT if self.model.seen_through else 1
        self.queries = int(self.recipe.blend_queries * self.effort)

    def fit(self) -> Model:
        """Returns the model as it was when judged."""
        model, data, periods = self.model, self.data, self.periods
        earlier, unjudged = data.before(periods.fit_from), data.before(periods.judge_from)
        validation = held_out(unjudged, periods.fit_from).at_most(MAX_QUERIES)
        hidden = hide_sessions(earlier, reserved(earlier)).at_most(int(2 * MAX_QUERIES * self.effort**0.5))
        judging = scatter(data.user_hash[hidden.gaps.user], 0) < 0.5
        model.extend_vocabulary(earlier)
        # Each stops on its own task: the enricher overfits gaps while it still gains on the next session.
        self._train_networks(earlier, self.effort, enricher=hidden.where(~judging), sasrec=validation)
        self._fit_gap_blend(earlier, hidden, judging)
        model.elsewhere.fit(earlier, self.recipe.elsewhere_gaps, self.recipe.seed)
        self._choose_fills(validation)
        self._fit_scorer(past_nights(earlier, self.queries), still_open=True)

        examples = night_examples(model, periods.fitting_nights(data), self.repeats)
        model.next_blend.fit(examples)
        self._train_on(unjudged, examples)

        judged = copy.deepcopy(model)
        systems = {
            "candidate": judged,
            "candidate_without_fills": judged.variant(reads_fills_from=None),
            "sasrec": sasrec_alone(judged, None),
            "sasrec_with_fills": sasrec_alone(judged, 0.0),
        }
        nights = self.progress.track(periods.judged_nights(data), "Judging")
        self.replay_scores = score_nights(systems, nights, self.repeats)

        nights = periods.judged_nights(data)
        examples = Examples.joined([examples, night_examples(model, nights, self.repeats)])
        model.next_blend.fit(examples)
        self._train_on(data, examples)
        return judged

    def _train_networks(self, data: Interactions, effort: float, **validations: Cases) -> None:
        """For that share of each network's epochs, and at least one."""
        for name, seen in (("enricher", data.where(~reserved(data)[data.session])), ("sasrec", data)):
            network = getattr(self.model, name)
            epochs = max(1, round(effort * network.recipe.epochs_for(len(self.data))))
            seed = self.recipe.seed + self.model.seen_through
            network = train(network, seen, epochs, seed, self.progress, validations.get(name))
            setattr(self.model, name, network)

    def _train_on(self, data: Interactions, examples: Examples) -> None:
        """Catch up with the latest days, ending on the shoppers who were there."""
        self.model.extend_vocabulary(data)
        self._train_networks(data, 0)
        active = data.user[data.day > data.last_day - FRESH_DAYS]
        self._train_networks(data.where(np.isin(data.user, active)), FRESH_EFFORT)
        if scorer := self.model.next_blend.scorer:
            self.model.next_blend.scorer = scorer.fitted(
                examples, 2, SCORER_RATE / 10, self.recipe.seed, self.progress, "list scorer"
            )

    def _fit_scorer(self, past: Iterable[Cases], still_open: bool) -> None:
        blend, name = (self.model.next_blend, "list") if still_open else (self.model.gap_blend, "gap")
        past = self.progress.track(past, "Counting")
        if blend.scorer and (examples := feature_examples(self.model, past, still_open, self.repeats)):
            settings = self.recipe.blend_epochs, SCORER_RATE * self.effort, self.recipe.seed
            blend.scorer = blend.scorer.fitted(examples, *settings, self.progress, f"{name} scorer")
            # The reserved sessions alone are too few to learn what the features say of confidence.
            if not still_open:
                self.model.calibration.fit(Blend([], blend.scorer), examples, ridge=20)

    def _fit_gap_blend(self, data: Interactions, hidden: Cases, judging: Bools) -> None:
        """Half of the reserved sessions fit the blend and the other half judge it; then all calibrate it."""
        model, blend = self.model, self.model.gap_blend
        self._fit_scorer(past_gaps(data, 2 * self.queries), still_open=False)
        if judging.all() or not judging.any():
            logger.warning("Too few shoppers have three sessions to calibrate the fills' confidence.")
        else:
            examples = Ranker(model, hidden.data).examples(hidden, blend, None)
            blend.fit(examples.where(~judging))
            model.calibration.fit(blend, examples.where(~judging))
            judged = hidden.where(judging)
            ranking = Ranker(model, judged.data).fill(judged.gaps, K)
            self.gap_scores = {
                "candidate": Scores.of(judged, ranking.items),
                "enricher": score_gaps(enricher_alone(model), judged),
            }
            self.gap_bins = calibration_bins(judged, ranking.items, ranking.scores)
            model.calibration.fit(blend, examples)

    def _choose_fills(self, validation: Cases) -> None:
        """SASRec reads the fills above whichever confidence serves it best, if any does."""
        if self.recipe.blends and len(validation):
            recent = Ranker(self.model, validation.data).recent_fills(validation.gaps.user)
            fills = {threshold: confident(*recent, threshold) for threshold in (None, *FILL_THRESHOLDS)}
            quality = partial(rank_quality, self.model.sasrec, validation)
            self.model.reads_fills_from = max(fills, key=lambda threshold: quality(fills[threshold]))
