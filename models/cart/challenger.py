"""Train a challenger of the cart model from scratch, and judge it."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from nightfill.models.cart.bundle import CartBundle
from nightfill.models.cart.features import CANDIDATES, NAMES
from nightfill.models.cart.graph import ItemGraph
from nightfill.models.cart.metrics import ItemKNN, System, score
from nightfill.models.cart.model import CartModel
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.cart.sessions import Prefix, Sessions
from nightfill.models.cart.trainer import examples_for, fitted_cnn, untrained_network, untrained_output
from nightfill.models.networks.progress import Progress, Track
from nightfill.models.ranking.inputs import Examples, Inputs
from nightfill.models.ranking.sample import Sample
from nightfill.models.ranking.scorer import Scorer
from nightfill.models.training.gate import NO_SHORTFALL, Challenger, Comparison, Shortfall, decide
from nightfill.models.training.periods import Periods, TooLittleData

JUDGED_PREFIXES = 4000
CATCH_UP_SHARE = 0.15  # of the examples, for each of the two held-out stretches
SCORER_EPOCHS, SCORER_RATE = 4, 0.01


def train_challenger(
    sessions: Sessions,
    recipe: CartRecipe,
    current: CartBundle | None,
    device: torch.device,
    track: Track,
    shortfall: Shortfall = NO_SHORTFALL,
) -> Challenger[CartBundle]:
    periods, progress = held_out_periods(sessions), Progress(track)
    bundle = train_bundle(sessions, periods, recipe, device, progress)
    systems: dict[str, System] = {
        "candidate": bundle.judged,
        "cnn": replace(bundle.judged, scorer=None),
        "item_knn": ItemKNN(sessions.before(periods.judge_from)),
    }
    prefixes = sessions.prefixes(periods.judge_from, periods.last, JUDGED_PREFIXES)
    scores = {name: score(system, prefixes) for name, system in track(systems.items(), "Judging")}
    comparisons = []
    for protocol in scores["candidate"]:
        found = {name: scores[name][protocol] for name in systems}
        found["lead_over_baseline"] = found["candidate"] - found["item_knn"]
        comparisons.append(Comparison(protocol, periods.judge_from, periods.last, found))
    challenger = Challenger(bundle, comparisons, "item_knn", progress.curves, shortfall)
    return decide(challenger, current, partial(_compare, bundle, sessions, periods), "Recall@5")


def held_out_periods(sessions: Sessions) -> Periods:
    if not sessions.carted.any():
        raise TooLittleData("The log has no cart events, so there is no add-to-cart model to train.")
    days = sessions.day[np.unique(sessions.start[sessions.ends])]
    return Periods.ending(int(days.max(initial=0)), days, "sessions with a cart event after a first click")


def train_bundle(
    sessions: Sessions, periods: Periods, recipe: CartRecipe, device: torch.device, progress: Progress
) -> CartBundle:
    """The blend learns each held-out stretch before the network and the graph take it in."""
    earlier = sessions.before(periods.fit_from)
    total = examples_for(recipe, sessions)
    catch_up = int(CATCH_UP_SHARE * total)
    network = untrained_network(recipe, earlier).to(device)
    network = fitted_cnn(network, recipe, earlier, total - 2 * catch_up, progress)
    model = CartModel(recipe, earlier.items, periods.fit_from - 1, network, ItemGraph.of(earlier), None)
    examples, stages = [], []
    for last in (periods.judge_from - 1, periods.last):
        if recipe.blends:
            prefixes = sessions.prefixes(model.seen_through + 1, last, recipe.blend_prefixes // 2)
            examples.append(_examples(model, prefixes))
            scorer = Scorer(len(NAMES)).fitted(
                Sample.joined([Sample.of(part) for part in examples]),
                SCORER_EPOCHS,
                SCORER_RATE,
                recipe.seed,
                progress,
                "cart scorer",
            )
            model = replace(model, scorer=scorer)
        model = _caught_up(model, sessions.before(last + 1), last, catch_up, progress)
        stages.append(model)
    return CartBundle(served=stages[1], judged=stages[0])


def _caught_up(
    model: CartModel, sessions: Sessions, last: int, examples: int, progress: Progress
) -> CartModel:
    """Items are numbered afresh, and those that had an output keep its weights."""
    network, old = copy.deepcopy(model.network), model.network.output
    network.output = untrained_output(old.in_features, sessions).to(old.weight.device)
    outputs = sessions.items[: network.output.out_features]
    before = torch.tensor([model.numbers.get(item.id, old.out_features) for item in outputs])
    kept = before < old.out_features
    network.output.weight.data[kept] = old.weight.data[before[kept]]
    network = fitted_cnn(network, model.recipe, sessions, examples, progress)
    return CartModel(model.recipe, sessions.items, last, network, ItemGraph.of(sessions), model.scorer)


def _examples(model: CartModel, prefixes: list[Prefix]) -> Examples:
    features = np.zeros((len(prefixes), CANDIDATES, len(NAMES)), np.float16)
    real, hits = (np.zeros((len(prefixes), CANDIDATES), kind) for kind in (bool, np.float32))
    for row, (items, values) in enumerate(model.candidates([prefix.viewed for prefix in prefixes])):
        features[row] = np.resize(values, features.shape[1:])  # padded with repeats, which look like the rest
        real[row, : len(items)] = True
        answers = prefixes[row].answers  # a hit is worth what it adds to recall
        hits[row, : len(items)] = [(item in answers) / len(answers) for item in items]
    return Examples(Inputs(*map(torch.from_numpy, (features, real))), torch.from_numpy(hits))


def _compare(challenger: CartBundle, sessions: Sessions, periods: Periods, current: CartBundle) -> Comparison:
    """The current bundle on the judged days, in a form that has not seen them."""
    incumbent = current.served if current.seen_through < periods.judge_from else current.judged
    first_day = max(periods.judge_from, incumbent.seen_through + 1)
    prefixes = sessions.prefixes(first_day, periods.last, JUDGED_PREFIXES)
    ours, theirs = (score(model, prefixes)["cart"] for model in (challenger.judged, incumbent))
    scores = {"current": theirs, "lead_over_current": ours - theirs}
    return Comparison("cart", first_day, periods.last, scores)
