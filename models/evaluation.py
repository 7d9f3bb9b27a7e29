"""The replay and gap recovery over any period, with the training and ranking that serve."""

from collections import defaultdict
from collections.abc import Callable

import torch

from nightfill.models.arrays import scatter
from nightfill.models.bundle import Bundle
from nightfill.models.candidate import train_candidate
from nightfill.models.judging import score_nights
from nightfill.models.log import Log
from nightfill.models.metrics import K, Scores
from nightfill.models.model import Model
from nightfill.models.networks.training import Track
from nightfill.models.protocols import Cases, hide_sessions, replay
from nightfill.models.ranker import Ranker
from nightfill.models.recipe import Recipe

RETRAIN_DAYS = 7


def replay_period(
    log: Log,
    first_day: int,
    last_day: int,
    recipe: Recipe,
    device: torch.device,
    track: Track,
    variants: Callable[[Model], dict[str, Model]],
) -> dict[str, Scores]:
    """Retrain every week as the product does, and score each night's lists and its model's `variants`."""
    current: Bundle | None = None
    parts: dict[str, list[Scores]] = defaultdict(list)
    for opening in range(first_day, last_day + 1, RETRAIN_DAYS):
        if nights := list(replay(log, opening, min(opening + RETRAIN_DAYS - 1, last_day))):
            candidate = train_candidate(log.before(opening), recipe, current, device, track)
            current = candidate.bundle if candidate.promoted or not current else current
            for cases in nights:
                items = Ranker(current.served, cases.log).recommend(cases.gaps.user, K).items
                for name, view in {"": cases, **_split_by_repeat(cases)}.items():
                    parts[f"nightfill{name}"].append(Scores.of(view, items))
            for name, scores in score_nights(variants(current.served), nights).items():
                parts[name].append(scores)
    return {name: Scores.joined(scores) for name, scores in parts.items()}


def hidden_sessions(log: Log, first_day: int, share: float) -> Cases:
    """Hide that share of the inner sessions from `first_day` on. The draw is independent of the reserve's."""
    user, day = log.user[log.opens_session], log.day[log.opens_session]
    # A session that follows a chosen one stays, so a few more are chosen than will be hidden.
    chosen = scatter(log.user_hash[user], day + 2**21) < share * (1 + share)
    return hide_sessions(log, chosen & (day >= first_day))


def _split_by_repeat(cases: Cases) -> dict[str, Cases]:
    """The cases with only their answers that the shopper had taken before, and with only the others."""
    log = cases.log
    repeat = log.taken[cases.gaps.user[cases.answer_gap], cases.answer_item]
    return {
        name: Cases(log, cases.gaps, cases.answer_gap[kept], cases.answer_item[kept])
        for name, kept in ((", repeat items", repeat), (", new items", ~repeat))
    }
