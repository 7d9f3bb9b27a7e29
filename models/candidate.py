"""Train a candidate bundle, and decide whether it may replace the current one."""

import copy
from functools import partial

import torch

from nightfill.models.bundle import Bundle
from nightfill.models.gate import Candidate, Trial, judge
from nightfill.models.judging import score_nights
from nightfill.models.log import Log
from nightfill.models.metrics import K, Scores
from nightfill.models.model import Model
from nightfill.models.networks.training import Track
from nightfill.models.periods import Periods
from nightfill.models.recipe import Recipe
from nightfill.models.weekly import Week

# Weights remember events that were retracted or backfilled away, so no line of warm starts lasts longer.
MAX_WARM_DAYS = 27


def train_candidate(
    log: Log, recipe: Recipe, current: Bundle | None, device: torch.device, track: Track
) -> Candidate[Bundle]:
    periods = Periods.of(log)
    if current and _can_start_from(current, recipe, periods):
        model, from_scratch_on = copy.deepcopy(current.judged), current.from_scratch_on
    else:
        model, from_scratch_on = Model(recipe, []).to(device), periods.last
    week = Week(model, log, periods, track)
    bundle = Bundle(model, week.run(), from_scratch_on)
    scores = week.replay_scores
    scores["enrichment_lift"] = scores["candidate"] - scores["candidate_without_fills"]
    trials = [
        Trial("replay", periods.judge_from, periods.last, scores),
        Trial("gap_recovery", int(log.day.min()), periods.fit_from - 1, week.gap_scores),
        Trial("calibration", int(log.day.min()), periods.fit_from - 1, week.gap_tenths),
    ]
    duel = partial(_duel, candidate=scores["candidate"], log=log, periods=periods)
    return judge(bundle, trials, current, duel, f"NDCG@{K}")


def _can_start_from(current: Bundle, recipe: Recipe, periods: Periods) -> bool:
    """A warm start must not inherit anything from the days that it will be fitted or judged on."""
    unspoiled = current.judged.seen_through < periods.fit_from
    return (
        unspoiled
        and current.judged.recipe == recipe
        and periods.last - current.from_scratch_on <= MAX_WARM_DAYS
    )


def _duel(current: Bundle, candidate: Scores, log: Log, periods: Periods) -> Trial:
    """The current bundle on the judged days, in a form that has not seen them."""
    rival = current.served if current.served.seen_through < periods.judge_from else current.judged
    nights = (cases for cases in periods.judged_nights(log) if cases.log.last_day >= rival.seen_through)
    scores = score_nights({"current": rival.bind(log.catalog)}, nights)["current"]
    first_day = max(periods.judge_from, rival.seen_through + 1)
    return Trial(
        "replay",
        first_day,
        periods.last,
        {"current": scores, "lead_over_current": candidate[-len(scores) :] - scores},
    )
