"""Train a candidate bundle, and decide whether it may replace the current one."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import torch

from nightfill.models.bundle import Bundle
from nightfill.models.judging import score_nights
from nightfill.models.log import Log, to_date
from nightfill.models.metrics import K, Scores, Tenth
from nightfill.models.model import Model
from nightfill.models.networks.training import Track
from nightfill.models.periods import Periods
from nightfill.models.recipe import Recipe
from nightfill.models.weekly import Week

# Weights remember shoppers whose events have gone, so no line of warm starts lasts longer than this.
MAX_WARM_DAYS = 27


@dataclass(frozen=True)
class Trial:
    """Scores on the same queries from one stretch of days."""

    protocol: str
    first_day: int
    last_day: int
    scores: Mapping[str, Scores | Tenth]


@dataclass(frozen=True)
class Candidate:
    bundle: Bundle
    trials: list[Trial]
    promoted: bool
    reason: str


def train_candidate(
    log: Log, recipe: Recipe, current: Bundle | None, device: torch.device, track: Track
) -> Candidate:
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
    if not all(weights.isfinite().all() for weights in model.state_dict().values()):
        return Candidate(bundle, trials, False, "The training diverged: some weights are not finite.")
    if not current:
        return Candidate(bundle, trials, True, "There was no bundle to beat.")
    if current.served.seen_through > periods.last:
        newer = to_date(current.served.seen_through)
        return Candidate(
            bundle, trials, False, f"The current bundle was trained on later days, through {newer}."
        )
    duel = _duel(current, scores["candidate"], log, periods)
    lead = duel.scores["lead_over_current"].estimates()[f"ndcg@{K}"]
    verdict = "significantly worse than" if lead.high < 0 else "no worse than"
    reason = (
        f"NDCG@10 is {verdict} the current bundle's: {lead.value:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})."
    )
    return Candidate(bundle, [*trials, duel], lead.high >= 0, reason)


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
