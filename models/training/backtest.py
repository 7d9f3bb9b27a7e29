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
from nightfill.models.ranking.baselines import BASELINES, Trending
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.challenger import train_challenger
from nightfill.models.training.gate import NO_SHORTFALL, Challenger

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
    on_training: Callable[[Challenger[Bundle]], None] = lambda challenger: None,
    retrain_days: int = RETRAIN_DAYS,
) -> dict[str, Scores]:
    """Retrain every week as the product does, and score each night's lists as `nightfill`.

    They are a baseline's until a bundle is promoted. `variants` of the model are scored beside them.
    """
    current: Bundle | None = None
    shortfall = NO_SHORTFALL
    parts: dict[str, list[Scores]] = defaultdict(list)
    for opening in range(first_day, last_day + 1, retrain_days):
        if nights := list(replay(data, opening, min(opening + retrain_days - 1, last_day))):
            new = train_challenger(data.before(opening), recipe, current, device, track, repeats, shortfall)
            on_training(new)
            current, shortfall = new.bundle if new.promoted else current, new.shortfall
            for cases in nights:
                past, users = cases.data, cases.gaps.user
                if current:
                    ranker = Ranker(current.served, past, repeats)
                    fills = ranker.readable_fills(users)
                    lists = ranker.recommend(users, K, fills), ranker.recommend_new(users, K, fills)
                else:
                    baseline = BASELINES[new.best_baseline](past, repeats)
                    lists = (
                        baseline.recommend(past, users, K),
                        Trending(past, False).recommend(past, users, K),
                    )
                repeated, others = cases.with_answers(repeated=True), cases.with_answers(repeated=False)
                for name, view in {"": cases, ", repeat items": repeated, ", new items": others}.items():
                    parts[f"nightfill{name}"].append(Scores.of(view, lists[0].items))
                parts["list of new items"].append(Scores.of(others, lists[1].items))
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
