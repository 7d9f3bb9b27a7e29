"""Replay a data set's scored period, retraining every system each week."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise, starmap

import torch

from benchmarks.common import parser, print_scores, quietly
from benchmarks.data import DATA_SETS, load
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.data.splits import replay
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.evaluation.systems import sasrec_alone
from nightfill.models.features import columns as c
from nightfill.models.networks.progress import Progress
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import RECIPES, Recipe
from nightfill.models.ranking.scorer import Scorer
from nightfill.models.training.backtest import replay_period
from nightfill.models.training.examples import feature_examples, night_examples, past_nights
from nightfill.models.training.run import SCORER_RATE

NO_ENRICHER, READING = "no enricher and no fills", "softmax SASRec reading every fill"
STARTS = {
    "own": c.OWN_COUNT,
    "neighbours": c.ALIKE,
    "text": c.TITLE_BEST,
    "shop": c.SHOP_BEFORE,
    "gap": c.GAP_DAYS,
}
GROUPS = dict(zip(STARTS, starmap(slice, pairwise([*STARTS.values(), c.FEATURES])), strict=True))


def ours(data: Interactions, first_day: int, device: torch.device) -> dict[str, Scores]:
    scores = replay_period(data, first_day, data.last_day, RECIPES["default"], device, quietly, _variants)
    scores["loss without the enricher, not refitted"] = scores["nightfill"] - scores[NO_ENRICHER]
    scores["SASRec's gain from the fills"] = scores[READING] - scores["softmax SASRec alone"]
    return scores


def _variants(model: Model) -> dict[str, Model]:
    def keeping(*networks: str) -> Blend:
        """The blend with the other networks' terms taken out, and nothing refitted."""
        whole, blend = model.next_blend, Blend(networks, model.next_blend.scorer)
        terms = [1 + 2 * whole.networks.index(name) + column for name in networks for column in (0, 1)]
        blend.weights.data = whole.weights.data[[0, *terms]]
        return blend

    return {
        NO_ENRICHER: model.variant(next_blend=keeping("sasrec"), reads_fills_from=None),
        "no SASRec": model.variant(next_blend=keeping("enricher")),
        "no networks": model.variant(next_blend=keeping()),
        "softmax SASRec alone": sasrec_alone(model, None),
        READING: sasrec_alone(model, 0.0),
    }


def features(data: Interactions, first_day: int, device: torch.device) -> dict[str, Scores]:
    """The scorer alone, retrained without each group of columns. The candidates stay the same."""
    recipe, parts = RECIPES["default"], defaultdict(list)
    model = Model(recipe, []).to(device).variant(next_blend=Blend([], None))
    ablations = {"features alone": slice(0), **{f"features without {name}": g for name, g in GROUPS.items()}}
    for opening in range(first_day, data.last_day + 1, 7):
        inputs, hits = feature_examples(
            model, past_nights(data.before(opening), recipe.blend_queries), True, True
        )
        scorers = {}
        for name, columns in ablations.items():
            blanked = inputs._replace(features=inputs.features.clone())
            blanked.features[..., columns] = 0
            fresh = Scorer().to(device)
            scorers[name] = fresh.fitted(
                Examples(blanked, hits), recipe.blend_epochs, SCORER_RATE, 0, Progress(), name
            )
        for cases in replay(data, opening, opening + 6):
            night = night_examples(model, [cases], True)
            for name, scorer in scorers.items():
                best = Blend([], scorer).to(device)(night.inputs).topk(K).indices
                parts[name].append(Scores.of_hits(cases, night.hits.gather(1, best).cpu().numpy()))
    return {name: Scores.joined(scores) for name, scores in parts.items()}


def paper(
    data: Interactions, first_day: int, device: torch.device, recipe: Recipe = RECIPES["paper"]
) -> dict[str, Scores]:
    def variants(model: Model) -> dict[str, Model]:
        return {"paper recipe": model, "paper recipe, no fills": sasrec_alone(model, None)}

    scores = replay_period(data, first_day, data.last_day, recipe, device, quietly, variants)
    with_fills, without = scores["paper recipe"], scores["paper recipe, no fills"]
    return {"paper recipe": with_fills, "paper recipe, no fills": without, "its lift": with_fills - without}


def small_paper(data: Interactions, first_day: int, device: torch.device) -> dict[str, Scores]:
    """The paper recipe cut to what a CPU trains in half an hour."""
    whole = RECIPES["paper"]
    enricher = replace(whole.enricher, width=64, layers=2, heads=2, learning_rate=1e-3, max_epochs=16)
    sasrec = replace(whole.sasrec, max_epochs=60)
    return paper(data, first_day, device, replace(whole, enricher=enricher, sasrec=sasrec))


def rectools(data: Interactions, first_day: int, device: torch.device) -> dict[str, Scores]:
    from benchmarks.rectools_sasrec import replay_weeks

    return {"RecTools' SASRec": replay_weeks(data, first_day)}


PARTS = {part.__name__: part for part in (ours, features, paper, small_paper, rectools)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = options.parse_args()
    events, scored_from = load(arguments.folder, arguments.name), DATA_SETS[arguments.name].scored_from
    for part in arguments.parts:
        print_scores(PARTS[part](events, to_day(scored_from), arguments.device))
