"""Replay a data set's scored period, retraining every system each week."""

import time
from collections import defaultdict
from dataclasses import replace
from datetime import date
from functools import partial

import torch

from benchmarks.common import STARTED, parser, print_scores, quietly
from benchmarks.data import DATA_SETS, load
from nightfill.models.data.interactions import Interactions, to_date, to_day
from nightfill.models.evaluation.metrics import Scores
from nightfill.models.evaluation.systems import sasrec_alone
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import RECIPES, Recipe
from nightfill.models.training.backtest import RETRAIN_DAYS, replay_period
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.gate import Challenger


def ours(
    data: Interactions, first_day: int, device: torch.device, recipe: Recipe, every: int
) -> dict[str, Scores]:
    """With the trainings' own records of what each part adds, pooled over their judged days."""
    records: dict[str, list[Scores]] = defaultdict(list)

    def note(challenger: Challenger[Bundle]) -> None:
        judged, served = challenger.comparisons[0].scores, challenger.bundle.served
        gains = {
            f"{c.protocol}: {part}": c.scores[part]
            for c in challenger.comparisons
            if c.protocol.endswith("parts")
            for part in c.scores
        }
        gains["lift from reading fills"] = judged["enrichment_lift"]
        gains["SASRec's lift from reading every fill"] = judged["sasrec_with_fills"] - judged["sasrec"]
        for name, scores in gains.items():
            records[name].append(scores)
        kept = {name: blend.parts for name, blend in served.blends.items()}
        print(
            f"{time.monotonic() - STARTED:.0f} s, {to_date(served.seen_through)}",
            challenger.reason,
            kept,
            flush=True,
        )

    def variants(model: Model) -> dict[str, Model]:
        return {"softmax SASRec alone": sasrec_alone(model, None)}

    scores = replay_period(
        data,
        first_day,
        data.last_day,
        recipe,
        device,
        quietly,
        variants,
        on_training=note,
        retrain_days=every,
    )
    return scores | {name: Scores.joined(weeks) for name, weeks in records.items()}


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


PARTS = {part.__name__: part for part in (paper, small_paper, rectools)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=["ours", *PARTS], default=["ours"])
    options.add_argument("--seed", type=int, default=0, help="of our own rows")
    options.add_argument("--title-model", help="pretrained title vectors for our own rows")
    options.add_argument(
        "--days", type=date.fromisoformat, nargs=2, help="the first and last, if not the scored period"
    )
    options.add_argument("--retrain-days", type=int, default=RETRAIN_DAYS, help="for our own rows")
    options.add_argument("--max-epochs", type=int, help="of our own networks")
    arguments = options.parse_args()
    events, first_day = load(arguments.folder, arguments.name), to_day(DATA_SETS[arguments.name].scored_from)
    if arguments.days:
        events, first_day = events.through(to_day(arguments.days[1])), to_day(arguments.days[0])
    chosen = replace(RECIPES["default"], seed=arguments.seed, title_model=arguments.title_model)
    chosen = chosen.with_networks(max_epochs=arguments.max_epochs) if arguments.max_epochs else chosen
    for part in arguments.parts:
        print_scores(
            PARTS.get(part, partial(ours, recipe=chosen, every=arguments.retrain_days))(
                events, first_day, arguments.device
            )
        )
