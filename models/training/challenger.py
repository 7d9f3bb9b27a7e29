"""Train a challenger, and decide whether it may replace the current one."""

import copy
from functools import partial

import torch

from nightfill.models.data.interactions import Interactions
from nightfill.models.evaluation.metrics import K
from nightfill.models.evaluation.systems import score_nights
from nightfill.models.networks.progress import Progress, Track
from nightfill.models.ranking.baselines import BASELINES
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.gate import NO_SHORTFALL, Challenger, Comparison, Shortfall, decide
from nightfill.models.training.periods import Periods
from nightfill.models.training.run import TrainingRun

# Weights remember events that were retracted or backfilled away, so no line of warm starts lasts longer.
MAX_WARM_DAYS = 27


def train_challenger(
    data: Interactions,
    recipe: Recipe,
    current: Bundle | None,
    device: torch.device,
    track: Track,
    repeats: bool = True,
    shortfall: Shortfall = NO_SHORTFALL,
) -> Challenger[Bundle]:
    """`repeats` is the shop's setting, and `shortfall` that of the training that made `current`."""
    periods = Periods.of(data)
    if current and _can_start_from(current, recipe, periods, data.share):
        model, from_scratch_on = copy.deepcopy(current.judged), current.from_scratch_on
    else:
        model, from_scratch_on = Model(recipe, []).to(device), periods.last
    run = TrainingRun(model, data, periods, repeats, Progress(track))
    bundle, scores = Bundle(model, run.fit(), from_scratch_on), run.replay_scores
    baseline = max(BASELINES, key=lambda name: scores[name].ndcg.mean())
    scores["lead_over_baseline"] = scores["candidate"] - scores[baseline]
    scores["enrichment_lift"] = scores["candidate"] - scores["candidate_without_fills"]
    judged_days, earlier_days = (periods.judge_from, periods.last), (int(data.day.min()), run.first_day - 1)
    comparisons = [
        Comparison("replay", *judged_days, scores),
        Comparison("new_items", *judged_days, run.new_item_scores),
        Comparison("gap_recovery", *earlier_days, run.gap_scores),
        Comparison("calibration", *earlier_days, run.gap_bins),
        Comparison("list_parts", *judged_days, run.gains.get("next_blend", {})),
        Comparison("new_item_parts", *judged_days, run.gains.get("new_blend", {})),
        Comparison("fill_parts", *earlier_days, run.gains.get("gap_blend", {})),
    ]
    challenger = Challenger(bundle, comparisons, baseline, run.progress.curves, shortfall)
    return decide(challenger, current, partial(_compare, run), f"NDCG@{K}")


def _can_start_from(current: Bundle, recipe: Recipe, periods: Periods, share: float) -> bool:
    """A warm start must not inherit anything from the days that it will be fitted or judged on."""
    unspoiled = current.judged.seen_through < periods.fit_from
    alike = current.judged.recipe == recipe and current.judged.share in (None, share)
    return unspoiled and alike and periods.last - current.from_scratch_on <= MAX_WARM_DAYS


def _compare(run: TrainingRun, current: Bundle) -> Comparison:
    """The current bundle on the judged days, in a form that has not seen them."""
    data, periods = run.data, run.periods
    model = current.served if current.seen_through < periods.judge_from else current.judged
    nights = (cases for cases in periods.judged_nights(data) if cases.data.last_day >= model.seen_through)
    scores = score_nights({"current": model.bind(data.catalog)}, nights, run.repeats, baselines=())
    ours = run.replay_scores["candidate"][-len(scores["current"]) :]
    scores["lead_over_current"] = ours - scores["current"]
    return Comparison("replay", max(periods.judge_from, model.seen_through + 1), periods.last, scores)
