"""One training, in time order, so that nothing is fitted or judged on days that it has seen.

earlier days           fitting days, a stretch at a time         judged days
train the networks,  |  note the networks' scores, then train  |  score the challenger and its parts,
and fit the fills    |  them on; at the end, fit the lists     |  drop the idle ones, then train on
"""

import copy
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from nightfill.models.data.arrays import Bools, scatter
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases, held_out, hide_sessions
from nightfill.models.evaluation.metrics import CalibrationBin, K, Scores, calibration_bins
from nightfill.models.evaluation.systems import enricher_alone, sasrec_alone, score_gaps, score_lists
from nightfill.models.networks.network import Network
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import train
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.scorer import Scorer
from nightfill.models.training.examples import (
    fresh,
    night_examples,
    past_gap_examples,
    past_night_examples,
    reserved,
)
from nightfill.models.training.fills import try_fills_as_inputs, try_fills_as_targets
from nightfill.models.training.periods import MAX_QUERIES, Periods, sampled_nights
from nightfill.models.training.trial import Trial

logger = logging.getLogger(__name__)

# Shares of the epochs that a training from scratch takes.
WARM_EFFORT, REMINDER_EFFORT, FRESH_EFFORT = 0.25, 0.06, 0.125
CURVES = {"gap_blend": "gap", "next_blend": "list", "new_blend": "new-item"}


@dataclass
class TrainingRun:
    """Trains `model` in place. A model that has been trained before makes it a warm start."""

    model: Model
    data: Interactions
    periods: Periods
    repeats: bool  # the shop's setting
    progress: Progress
    replay_scores: dict[str, Scores] = field(default_factory=dict)
    new_item_scores: dict[str, Scores] = field(default_factory=dict)
    gap_scores: dict[str, Scores] = field(default_factory=dict)
    gap_bins: dict[str, CalibrationBin] = field(default_factory=dict)
    gains: dict[str, dict[str, Scores]] = field(default_factory=dict)  # by blend, then by part

    def __post_init__(self) -> None:
        self.recipe, is_warm = self.model.recipe, bool(self.model.seen_through)
        self.effort = WARM_EFFORT if is_warm else 1
        self.queries = self.recipe.blend_queries  # even when warm: a scorer overfits the latest few
        # A warm start has seen all but the last of the stretches.
        self.stretches = self.periods.stretches(self.data, 1 if is_warm else self.recipe.snapshots)
        self.first_day = self.stretches[0][0]

    def fit(self) -> Model:
        """Returns the model as it was when judged."""
        model, data = self.model, self.data
        earlier = data.before(self.first_day)
        self._learn_from(earlier, held_out(data.before(self.stretches[0][1] + 1), self.first_day))
        trials = self._fit_lists(earlier)
        judged = copy.deepcopy(model)
        self._judge()
        self._keep_useful_parts(trials)
        self._train_on(data)
        model.sasrec.fill_targets = judged.sasrec.fill_targets = None
        return judged

    def _learn_from(self, earlier: Interactions, validation: Cases) -> None:
        model, validation = self.model, validation.at_most(MAX_QUERIES)
        hidden = hide_sessions(earlier, reserved(earlier)).at_most(int(2 * MAX_QUERIES * self.effort**0.5))
        judging = scatter(earlier.user_hash[hidden.gaps.user], 0) < 0.5
        model.extend_vocabulary(earlier)
        # Each stops on its own task: the enricher overfits gaps while it still gains on the next session.
        self._train_networks(earlier, self.effort, enricher=hidden.where(~judging), sasrec=validation)
        self._fit_fills(earlier, hidden, judging)
        model.elsewhere.fit(earlier, self.recipe.elsewhere_gaps, self.recipe.seed)
        if self.recipe.blends and len(validation):
            epochs = self._epochs(model.sasrec, FRESH_EFFORT)
            try_fills_as_targets(
                model, validation, int(self.queries * self.effort**0.5), epochs, self.progress
            )
            try_fills_as_inputs(model, validation.at_most(int(MAX_QUERIES / 2 * self.effort**0.5)))

    def _epochs(self, network: Network, effort: float) -> int:
        return max(1, round(effort * network.recipe.epochs_for(self.data)))

    def _train_networks(self, data: Interactions, effort: float, **validations: Cases) -> None:
        """For that share of each network's epochs, and at least one."""
        for name, seen in (("enricher", data.where(~reserved(data)[data.session])), ("sasrec", data)):
            network, seed = getattr(self.model, name), self.recipe.seed + self.model.seen_through
            epochs = self._epochs(network, effort)
            setattr(
                self.model, name, train(network, seen, epochs, seed, self.progress, validations.get(name))
            )

    def _train_on(self, data: Interactions, everyone: bool = True) -> None:
        """Catch up with the latest days. A log that is small enough is first read once more, whole."""
        self.model.extend_vocabulary(data)
        if everyone and round(REMINDER_EFFORT * self.recipe.enricher.epochs_for(self.data)):
            self._train_networks(data, 0)
        self._train_networks(fresh(data, self.recipe.sasrec), FRESH_EFFORT)

    def _examples(self, first: int, last: int) -> Iterator[tuple[Cases, Examples]]:
        return night_examples(self.model, sampled_nights(self.data, first, last, self.queries), self.repeats)

    def _trial(self, name: str, start: Blend, examples: list[Examples]) -> Trial:
        return Trial(start, examples, self.recipe, self.progress, CURVES[name])

    def _fit_fills(self, data: Interactions, hidden: Cases, judging: Bools) -> None:
        """Half of the reserved sessions fit the blend and the other half judge it; then all calibrate it."""
        model, ranker = self.model, Ranker(self.model, hidden.data)
        model.gap_blend = Blend(self.recipe.parts(still_open=False), model.gap_blend.scorer)
        fitting, judged = hidden.where(~judging), hidden.where(judging)
        examples = [ranker.examples(cases, model.gap_blend, None) for cases in (fitting, judged)]
        if self.recipe.blends:
            self._fit_gap_blend(data, judged, *examples)
        if not (len(fitting) and len(judged)):
            logger.warning("Too few shoppers have three sessions to calibrate the fills' confidence.")
            return
        model.calibration.fit(model.gap_blend, examples[:1])
        ranking = ranker.fill(judged.gaps, K)
        self.gap_scores = {
            "candidate": Scores.of(judged, ranking.items),
            "enricher": score_gaps(enricher_alone(model), judged, ranker.extractor),
        }
        self.gap_bins = calibration_bins(judged, ranking.items, ranking.scores)
        model.calibration.fit(model.gap_blend, examples)

    def _fit_gap_blend(self, data: Interactions, judged: Cases, recent: Examples, unseen: Examples) -> None:
        model = self.model
        past = past_gap_examples(model, data, int(2 * self.queries * self.effort**0.5), self.progress.track)
        trial = self._trial("gap_blend", model.gap_blend, [*past, recent])
        trial.judge(unseen, partial(Scores.of_hits, judged))
        self.gains["gap_blend"], model.gap_blend = trial.gains(), trial.kept(train_on=False)
        if past:  # the reserved sessions alone are too few to learn what the features say of confidence
            model.calibration.fit(model.gap_blend, past, ridge=20)

    def _fit_lists(self, earlier: Interactions) -> dict[str, Trial]:
        """The trial of each blend of lists. The networks score each stretch before they train on it."""
        model, data, recent = self.model, self.data, []
        for first, last in self.stretches:
            if self.recipe.blends:
                recent += [examples for _, examples in self._examples(first, last)]
            self._train_on(data.before(last + 1), everyone=last + 1 == self.periods.judge_from)
        if not self.recipe.blends:
            return {}
        examples = (
            past_night_examples(model, earlier, self.queries, self.repeats, self.progress.track) + recent
        )
        trials = {"next_blend": self._trial("next_blend", model.next_blend, examples)}
        if Eligibility.for_lists(earlier, self.repeats).repeats:
            start = model.new_blend or Blend(model.next_blend.parts, Scorer().to(model.device))
            trials["new_blend"] = self._trial(
                "new_blend", start, [part.without_repeats() for part in examples]
            )
        model.new_blend = None
        for name, trial in trials.items():
            setattr(model, name, trial.whole)
        return trials

    def _judge(self) -> None:
        model = self.model
        lists = {
            "candidate": model,
            "candidate_without_fills": model.variant(reads_fills_from=None),
            "sasrec": sasrec_alone(model, None),
            "sasrec_with_fills": sasrec_alone(model, 0.0),
        }
        nights = self.progress.track(self.periods.judged_nights(self.data), "Judging")
        self.replay_scores, self.new_item_scores = score_lists(
            lists, {"candidate": model}, nights, self.repeats
        )

    def _keep_useful_parts(self, trials: dict[str, Trial]) -> None:
        """The lists' trials are judged on the same days as the challenger."""
        for cases, examples in self._examples(self.periods.judge_from, self.periods.last) if trials else ():
            trials["next_blend"].judge(examples, partial(Scores.of_hits, cases))
            if trial := trials.get("new_blend"):
                new = cases.with_answers(repeated=False)
                trial.judge(examples.without_repeats(), partial(Scores.of_hits, new))
        for name, trial in trials.items():
            self.gains[name] = trial.gains()
            setattr(self.model, name, trial.kept(train_on=True))
