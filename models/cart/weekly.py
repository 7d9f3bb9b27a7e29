"""Train a candidate cart bundle from scratch, and judge it."""

import copy
from dataclasses import replace

import numpy as np
import torch

from nightfill.models.blend import Lessons, Sheet, Weigher
from nightfill.models.cart.bundle import CartBundle
from nightfill.models.cart.evidence import Evidence
from nightfill.models.cart.model import CartModel
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.cart.scores import ItemKNN, System, score
from nightfill.models.cart.sessions import Prefix, Sessions
from nightfill.models.cart.sheet import CANDIDATES, FEATURES
from nightfill.models.cart.teaching import examples_for, taught_network, untrained_network, untrained_output
from nightfill.models.gate import Candidate, Trial, judge
from nightfill.models.networks.training import Track
from nightfill.models.periods import Periods, TooLittleData

JUDGED_PREFIXES = 4000
CATCH_UP_SHARE = 0.15  # of the examples, for each of the two held-out stretches
WEIGHER_EPOCHS, WEIGHER_RATE = 4, 0.01


def train_candidate(
    sessions: Sessions, recipe: CartRecipe, current: CartBundle | None, device: torch.device, track: Track
) -> Candidate[CartBundle]:
    periods = held_out_periods(sessions)
    bundle = train_bundle(sessions, periods, recipe, device, track)
    systems: dict[str, System] = {
        "candidate": bundle.judged,
        "cnn": replace(bundle.judged, weigher=None),
        "item_knn": ItemKNN(sessions.before(periods.judge_from)),
    }
    prefixes = sessions.prefixes(periods.judge_from, periods.last, JUDGED_PREFIXES)
    scores = {name: score(system, prefixes) for name, system in track(systems.items(), "Judging")}
    trials = [
        Trial(protocol, periods.judge_from, periods.last, {name: scores[name][protocol] for name in scores})
        for protocol in scores["candidate"]
    ]
    return judge(bundle, trials, current, lambda rival: _duel(bundle, rival, sessions, periods), "Recall@5")


def held_out_periods(sessions: Sessions) -> Periods:
    if not sessions.carted.any():
        raise TooLittleData("The log has no cart events, so there is no add-to-cart model to train.")
    days = sessions.day[np.unique(sessions.start[sessions.ends])]
    return Periods.ending(int(days.max(initial=0)), days, "sessions with a cart event after a first click")


def train_bundle(
    sessions: Sessions, periods: Periods, recipe: CartRecipe, device: torch.device, track: Track
) -> CartBundle:
    """The blend learns each held-out stretch before the network and the evidence take it in."""
    earlier = sessions.before(periods.fit_from)
    examples = examples_for(recipe, sessions)
    catch_up = int(CATCH_UP_SHARE * examples)
    network = untrained_network(recipe, earlier).to(device)
    network = taught_network(network, recipe, earlier, examples - 2 * catch_up, track)
    model = CartModel(recipe, earlier.items, periods.fit_from - 1, network, Evidence.of(earlier), None)
    lessons, stages = [], []
    for last in (periods.judge_from - 1, periods.last):
        if recipe.blends:
            prefixes = sessions.prefixes(model.seen_through + 1, last, recipe.blend_prefixes // 2)
            lessons.append(_lessons(model, prefixes))
            weigher = Weigher(FEATURES).taught(
                Lessons.joined(lessons), WEIGHER_EPOCHS, WEIGHER_RATE, recipe.seed, track
            )
            model = replace(model, weigher=weigher)
        model = _caught_up(model, sessions.before(last + 1), last, catch_up, track)
        stages.append(model)
    return CartBundle(served=stages[1], judged=stages[0])


def _caught_up(model: CartModel, sessions: Sessions, last: int, examples: int, track: Track) -> CartModel:
    """Items are numbered afresh, and those that had an output keep its weights."""
    network, old = copy.deepcopy(model.network), model.network.output
    network.output = untrained_output(old.in_features, sessions).to(old.weight.device)
    outputs = sessions.items[: network.output.out_features]
    before = torch.tensor([model.numbers.get(item.id, old.out_features) for item in outputs])
    kept = before < old.out_features
    network.output.weight.data[kept] = old.weight.data[before[kept]]
    network = taught_network(network, model.recipe, sessions, examples, track)
    return replace(
        model, items=sessions.items, seen_through=last, network=network, evidence=Evidence.of(sessions)
    )


def _lessons(model: CartModel, prefixes: list[Prefix]) -> Lessons:
    features = np.zeros((len(prefixes), CANDIDATES, FEATURES), np.float16)
    real, hits = (np.zeros((len(prefixes), CANDIDATES), kind) for kind in (bool, np.float32))
    for row, (items, sheet) in enumerate(model.sheets([prefix.viewed for prefix in prefixes])):
        features[row] = np.resize(sheet, features.shape[1:])  # padded with repeats, which look like the rest
        real[row, : len(items)] = True
        answers = prefixes[row].answers  # a hit is worth what it adds to recall
        hits[row, : len(items)] = [(item in answers) / len(answers) for item in items]
    no_opinions = torch.empty(len(prefixes), CANDIDATES, 0)
    return Lessons(
        Sheet(torch.from_numpy(features), no_opinions, torch.from_numpy(real)), torch.from_numpy(hits)
    )


def _duel(candidate: CartBundle, current: CartBundle, sessions: Sessions, periods: Periods) -> Trial:
    """The current bundle on the judged days, in a form that has not seen them."""
    rival = current.served if current.seen_through < periods.judge_from else current.judged
    first_day = max(periods.judge_from, rival.seen_through + 1)
    prefixes = sessions.prefixes(first_day, periods.last, JUDGED_PREFIXES)
    ours, theirs = (score(model, prefixes)["cart"] for model in (candidate.judged, rival))
    return Trial("cart", first_day, periods.last, {"current": theirs, "lead_over_current": ours - theirs})
