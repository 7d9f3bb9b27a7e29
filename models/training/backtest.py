"""The replay and gap recovery over any period, with the training and ranking that serve."""

from collections import defaultdict
from collections.abc import Callable

import torch

from nightfill.models.data.arrays import scatter
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases, hide_sessions, replay
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.evaluation.systems import score_nights
from nightfill.models.networks.progress import Track
from nightfill.models.ranking.baselines import BASELINES
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.challenger import train_challenger
from nightfill.models.training.gate import NO_SHORTFALL

RETRAIN_DAYS = 7


def replay_period(
    data: Interactions,
    first_day: int,
    last_day: int,
    recipe: Recipe,
    device: torch.device,
    track: Track,
    variants: Callable[[Model], dict[str, Model]],
    repeats: bool = True,
) -> dict[str, Scores]:
    """Retrain every week as the product does, and score each night's lists as `nightfill`.

    They are a baseline's until a bundle is promoted. `variants` of the model are scored beside them.
    """
    current: Bundle | None = None
    shortfall = NO_SHORTFALL
    parts: dict[str, list[Scores]] = defaultdict(list)
    for opening in range(first_day, last_day + 1, RETRAIN_DAYS):
        if nights := list(replay(data, opening, min(opening + RETRAIN_DAYS - 1, last_day))):
            new = train_challenger(data.before(opening), recipe, current, device, track, repeats, shortfall)
            current, shortfall = new.bundle if new.promoted else current, new.shortfall
            for cases in nights:
                past, users = cases.data, cases.gaps.user
                if current:
                    items = Ranker(current.served, past, repeats).recommend(users, K).items
                else:
                    items = BASELINES[new.best_baseline](past, repeats).recommend(past, users, K).items
                for name, view in {"": cases, **_split_by_repeat(cases)}.items():
                    parts[f"nightfill{name}"].append(Scores.of(view, items))
            models = variants((current or new.bundle).served)
            for name, scores in score_nights(models, nights, repeats).items():
                parts[name].append(scores)
    return {name: Scores.joined(scores) for name, scores in parts.items()}


def hidden_sessions(data: Interactions, first_day: int, share: float) -> Cases:
    """Hide that share of the inner sessions from `first_day` on. The draw is independent of the reserve's."""
    user, day = data.user[data.opens_session], data.day[data.opens_session]
    # A session that follows a chosen one stays, so a few more are chosen than will be hidden.
    chosen = scatter(data.user_hash[user], day + 2**21) < share * (1 + share)
    return hide_sessions(data, chosen & (day >= first_day))


def _split_by_repeat(cases: Cases) -> dict[str, Cases]:
    """The cases with only their answers that the shopper had taken before, and with only the others."""
    data = cases.data
    repeat = data.taken[cases.gaps.user[cases.answer_gap], cases.answer_item]
    return {
        name: Cases(data, cases.gaps, cases.answer_gap[kept], cases.answer_item[kept])
        for name, kept in ((", repeat items", repeat), (", new items", ~repeat))
    }
