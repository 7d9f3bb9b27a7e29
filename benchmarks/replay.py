"""Replay a data set's scored period, retraining every system each week."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch

from benchmarks.common import parser, print_scores, quietly
from benchmarks.data import DATA_SETS, load
from nightfill.models.blend import Blend, Lessons, Weigher
from nightfill.models.evaluation import replay_period
from nightfill.models.evidence.columns import GROUPS
from nightfill.models.judging import sasrec_alone
from nightfill.models.lessons import evidence_lessons, night_lessons, past_nights
from nightfill.models.log import Log, to_day
from nightfill.models.metrics import K, Scores
from nightfill.models.model import Model
from nightfill.models.protocols import replay
from nightfill.models.recipe import RECIPES, Recipe
from nightfill.models.trending import Trending
from nightfill.models.weekly import WEIGHER_RATE

NO_ENRICHER, READING = "no enricher and no fills", "softmax SASRec reading every fill"


def ours(log: Log, first_day: int, device: torch.device) -> dict[str, Scores]:
    scores = replay_period(log, first_day, log.last_day, RECIPES["default"], device, quietly, _variants)
    scores["loss without the enricher, not refitted"] = scores["nightfill"] - scores[NO_ENRICHER]
    scores["SASRec's gain from the fills"] = scores[READING] - scores["softmax SASRec alone"]
    return scores


def _variants(model: Model) -> dict[str, Model]:
    def keeping(*networks: str) -> Blend:
        """The blend with the other networks' terms taken out, and nothing refitted."""
        whole, blend = model.next_blend, Blend(networks, model.next_blend.weigher)
        terms = [1 + 2 * whole.networks.index(name) + column for name in networks for column in (0, 1)]
        blend.trust.data = whole.trust.data[[0, *terms]]
        return blend

    return {
        NO_ENRICHER: model.variant(next_blend=keeping("sasrec"), reads_fills_from=None),
        "no SASRec": model.variant(next_blend=keeping("enricher")),
        "no networks": model.variant(next_blend=keeping()),
        "softmax SASRec alone": sasrec_alone(model, None),
        READING: sasrec_alone(model, 0.0),
    }


def evidence(log: Log, first_day: int, device: torch.device) -> dict[str, Scores]:
    """The weigher alone, retrained without each group of columns. The candidates stay the same."""
    recipe, parts = RECIPES["default"], defaultdict(list)
    model = Model(recipe, []).to(device).variant(next_blend=Blend([], None))
    ablations = {"evidence alone": slice(0), **{f"evidence without {name}": g for name, g in GROUPS.items()}}
    for opening in range(first_day, log.last_day + 1, 7):
        sheet, hits = evidence_lessons(model, past_nights(log.before(opening), recipe.blend_queries), True)
        weighers = {}
        for name, columns in ablations.items():
            blanked = sheet._replace(evidence=sheet.evidence.clone())
            blanked.evidence[..., columns] = 0
            fresh = Weigher().to(device)
            weighers[name] = fresh.taught(
                Lessons(blanked, hits), recipe.blend_epochs, WEIGHER_RATE, 0, quietly
            )
        for cases in replay(log, opening, opening + 6):
            night = night_lessons(model, [cases])
            for name, weigher in weighers.items():
                best = Blend([], weigher).to(device)(night.sheet).topk(K).indices
                parts[name].append(Scores.of_hits(cases, night.hits.gather(1, best).cpu().numpy()))
    return {name: Scores.joined(scores) for name, scores in parts.items()}


def paper(
    log: Log, first_day: int, device: torch.device, recipe: Recipe = RECIPES["paper"]
) -> dict[str, Scores]:
    variants = lambda model: {"paper recipe, no fills": sasrec_alone(model, None)}  # noqa: E731
    scores = replay_period(log, first_day, log.last_day, recipe, device, quietly, variants)
    with_fills, without = scores["nightfill"], scores["paper recipe, no fills"]
    return {"paper recipe": with_fills, "paper recipe, no fills": without, "its lift": with_fills - without}


def small_paper(log: Log, first_day: int, device: torch.device) -> dict[str, Scores]:
    """The paper recipe cut to what a CPU trains in half an hour."""
    whole = RECIPES["paper"]
    enricher = replace(whole.enricher, width=64, layers=2, heads=2, learning_rate=1e-3, max_epochs=16)
    sasrec = replace(whole.sasrec, max_epochs=60)
    return paper(log, first_day, device, replace(whole, enricher=enricher, sasrec=sasrec))


def own_frequency(log: Log, first_day: int, device: torch.device) -> dict[str, Scores]:
    """The shopper's most bought items, then trending ones. Where nobody rebuys, trending alone."""
    parts = []
    for cases in replay(log, first_day, log.last_day):
        past, order, lists = cases.log, Trending(cases.log).order, []
        for user in cases.gaps.user:
            counts = np.bincount(past.item[slice(*past.start[user : user + 2])], minlength=len(past.catalog))
            lists.append(
                order[np.argsort(counts[order] * (-1 if past.has_rebuying else 1), kind="stable")[:K]]
            )
        parts.append(Scores.of(cases, np.array(lists)))
    return {"own frequency": Scores.joined(parts)}


def rectools(log: Log, first_day: int, device: torch.device) -> dict[str, Scores]:
    from benchmarks.rectools_sasrec import replay_weeks

    return {"RecTools' SASRec": replay_weeks(log, first_day)}


PARTS = {part.__name__: part for part in (ours, evidence, paper, small_paper, own_frequency, rectools)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = options.parse_args()
    events, scored_from = load(arguments.folder, arguments.name), DATA_SETS[arguments.name].scored_from
    for part in arguments.parts:
        print_scores(PARTS[part](events, to_day(scored_from), arguments.device))
