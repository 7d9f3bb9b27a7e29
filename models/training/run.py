"""One training, in time order, so that nothing is fitted or judged on days that it has seen.

earlier days           fitting days, a stretch at a time         judged days
train the networks,  |  note the networks' scores, then train  |  score the challenger and its parts,
and fit the fills    |  them on; at the end, fit the lists     |  drop the idle ones, then train on
"""

import copy
import logging
from dataclasses import dataclass, field

import numpy as np

from nightfill.models.data.arrays import Bools, scatter
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases, held_out, hide_sessions
from nightfill.models.evaluation.metrics import CalibrationBin, K, Scores, calibration_bins
from nightfill.models.evaluation.systems import enricher_alone, sasrec_alone, score_gaps, score_lists
from nightfill.models.networks.network import Network
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import train
from nightfill.models.ranking.baselines import BASELINES
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.scorer import Scorer
from nightfill.models.training.examples import (
    night_examples,
    past_gap_examples,
    past_night_examples,
    reserved,
)
from nightfill.models.training.fills import try_fills_as_inputs, try_fills_as_targets
from nightfill.models.training.periods import MAX_QUERIES, Periods, sampled_nights
from nightfill.models.training.trial import Trial

logger = logging.getLogger(__name__)

WARM_EFFORT = 0.25  # of the epochs that a training from scratch takes
FRESH_DAYS, FRESH_EFFORT = 28, 0.125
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
        model, data, periods = self.model, self.data, self.periods
        earlier = data.before(self.first_day)
        self._learn_from(earlier, held_out(data.before(self.stretches[0][1] + 1), self.first_day))
        trials = self._fit_lists(earlier)
        judged = copy.deepcopy(model)
        scores = self._judge(trials)
        later = self._examples(periods.judge_from, periods.last) if trials else []
        for name, trial in trials.items():
            self.gains[name] = trial.gains(scores[name])
            setattr(model, name, trial.kept(scores[name], _for_blend(later, name), train_on=True))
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
            epochs = self._epochs(model.sasrec, self.effort / 4)
            try_fills_as_targets(
                model, validation, int(2 * self.queries * self.effort), epochs, self.progress
            )
            try_fills_as_inputs(model, validation)

    def _epochs(self, network: Network, effort: float) -> int:
        return max(1, round(effort * network.recipe.epochs_for(len(self.data))))

    def _train_networks(self, data: Interactions, effort: float, **validations: Cases) -> None:
        """For that share of each network's epochs, and at least one."""
        for name, seen in (("enricher", data.where(~reserved(data)[data.session])), ("sasrec", data)):
            network, seed = getattr(self.model, name), self.recipe.seed + self.model.seen_through
            epochs = self._epochs(network, effort)
            setattr(
                self.model, name, train(network, seen, epochs, seed, self.progress, validations.get(name))
            )

    def _train_on(self, data: Interactions, everyone: bool = True) -> None:
        """Catch up with the latest days, ending on the shoppers who were there."""
        self.model.extend_vocabulary(data)
        if everyone:
            self._train_networks(data, 0)
        active = data.user[data.day > data.last_day - FRESH_DAYS]
        self._train_networks(data.where(np.isin(data.user, active)), FRESH_EFFORT)

    def _examples(self, first: int, last: int) -> list[Examples]:
        nights = sampled_nights(self.data, first, last, self.recipe.blend_queries)
        return night_examples(self.model, nights, self.repeats)

    def _trial(self, name: str, start: Blend, examples: list[Examples]) -> Trial:
        return Trial(start, _for_blend(examples, name), self.recipe, self.effort, self.progress, CURVES[name])

    def _fit_fills(self, data: Interactions, hidden: Cases, judging: Bools) -> None:
        """Half of the reserved sessions fit the blend and the other half judge it; then all calibrate it."""
        model, ranker = self.model, Ranker(self.model, hidden.data)
        model.gap_blend = Blend(self.recipe.parts(still_open=False), model.gap_blend.scorer)
        fitting, judged = hidden.where(~judging), hidden.where(judging)
        if self.recipe.blends:
            self._fit_gap_blend(data, ranker, fitting, judged)
        if not (len(fitting) and len(judged)):
            logger.warning("Too few shoppers have three sessions to calibrate the fills' confidence.")
            return
        examples = [ranker.examples(cases, model.gap_blend, None) for cases in (fitting, judged)]
        model.calibration.fit(model.gap_blend, examples[:1])
        ranking = ranker.fill(judged.gaps, K)
        self.gap_scores = {
            "candidate": Scores.of(judged, ranking.items),
            "enricher": score_gaps(enricher_alone(model), judged, ranker.extractor),
        }
        self.gap_bins = calibration_bins(judged, ranking.items, ranking.scores)
        model.calibration.fit(model.gap_blend, examples)

    def _fit_gap_blend(self, data: Interactions, ranker: Ranker, fitting: Cases, judged: Cases) -> None:
        model = self.model
        past = past_gap_examples(model, data, 2 * self.queries, self.progress.track)
        recent, unseen = ([ranker.examples(cases, model.gap_blend, None)] for cases in (fitting, judged))
        trial = self._trial("gap_blend", model.gap_blend, past + recent)
        scores = {
            label: score_gaps(model.variant(gap_blend=blend), judged, ranker.extractor)
            for label, blend in trial.blends.items()
        }
        self.gains["gap_blend"] = trial.gains(scores)
        model.gap_blend = trial.kept(scores, unseen, train_on=False)
        if past:  # the reserved sessions alone are too few to learn what the features say of confidence
            model.calibration.fit(model.gap_blend, past, ridge=20)

    def _fit_lists(self, earlier: Interactions) -> dict[str, Trial]:
        """The trial of each blend of lists. The networks score each stretch before they train on it."""
        model, data, recent = self.model, self.data, []
        for first, last in self.stretches:
            if self.recipe.blends:
                recent += self._examples(first, last)
            self._train_on(data.before(last + 1), everyone=last + 1 == self.periods.judge_from)
        if not self.recipe.blends:
            return {}
        past = past_night_examples(model, earlier, self.queries, self.repeats, self.progress.track)
        starts = {"next_blend": model.next_blend}
        if Eligibility.for_lists(earlier, self.repeats).repeats:
            starts["new_blend"] = model.new_blend or Blend(model.next_blend.parts, Scorer().to(model.device))
        trials = {name: self._trial(name, start, past + recent) for name, start in starts.items()}
        model.new_blend = None
        for name, trial in trials.items():
            setattr(model, name, trial.whole)
        return trials

    def _judge(self, trials: dict[str, Trial]) -> dict[str, dict[str, Scores]]:
        """Notes the challenger's scores, and returns those of each trial's blends."""
        model = self.model
        lists = {
            "candidate": model,
            "candidate_without_fills": model.variant(reads_fills_from=None),
            "sasrec": sasrec_alone(model, None),
            "sasrec_with_fills": sasrec_alone(model, 0.0),
        }
        systems = {"next_blend": lists, "new_blend": {"candidate": model}}
        for name, trial in trials.items():
            systems[name] |= {label: model.variant(**{name: blend}) for label, blend in trial.ablated.items()}
        nights = self.progress.track(self.periods.judged_nights(self.data), "Judging")
        scores = dict(
            zip(systems, score_lists(lists, systems["new_blend"], nights, self.repeats), strict=True)
        )
        self.replay_scores = {name: scores["next_blend"][name] for name in (*lists, *BASELINES)}
        self.new_item_scores = {name: scores["new_blend"][name] for name in ("candidate", "trending")}
        return scores


def _for_blend(examples: list[Examples], name: str) -> list[Examples]:
    return [part.without_repeats() for part in examples] if name == "new_blend" else examples
