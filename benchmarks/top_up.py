"""Whether it would pay to train the networks on each night, in the weeks before the scored period."""

import copy
from collections import defaultdict
from collections.abc import Iterator

import torch

from benchmarks.common import parser, print_scores, quietly
from benchmarks.data import DATA_SETS, load
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.data.splits import replay
from nightfill.models.evaluation.metrics import Scores
from nightfill.models.evaluation.systems import sasrec_alone, score_lists
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import train
from nightfill.models.ranking.parts import NETWORKS
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.training.challenger import train_challenger
from nightfill.models.training.examples import fresh


def week(data: Interactions, opening: int, device: torch.device) -> Iterator[tuple[str, Scores]]:
    """Each night's scores. The lists read both networks, as they do when they are judged."""
    bundle = train_challenger(data.before(opening), RECIPES["default"], None, device, quietly).bundle
    weekly = bundle.served.variant(next_blend=bundle.judged.next_blend, new_blend=bundle.judged.new_blend)
    nightly = copy.deepcopy(weekly)
    for cases in replay(data, opening, opening + 6):
        if cases.data.last_day > nightly.seen_through:
            nightly.extend_vocabulary(cases.data)
            recent = fresh(cases.data, nightly.recipe.sasrec)
            for name in NETWORKS:
                setattr(
                    nightly, name, train(getattr(nightly, name), recent, 1, cases.data.last_day, Progress())
                )
        scores = []
        for model in (weekly, nightly):
            lists = {"all items": model, "SASRec alone": sasrec_alone(model, None)}
            found, new = score_lists(lists, {"new items": model}, [cases], True, baselines=())
            scores.append(found | {"new items": new["new items"]})
        for name, before in scores[0].items():
            yield name, before
            yield f"{name}: gain from nightly top-ups", scores[1][name] - before


options = parser(__doc__)
options.add_argument("--weeks", type=int, nargs="+", default=[1, 2, 3, 4], help="counted back")
arguments = options.parse_args()
events, scored_from = load(arguments.folder, arguments.name), to_day(DATA_SETS[arguments.name].scored_from)
nights = defaultdict(list)
for back in arguments.weeks:
    for system, night in week(events, scored_from - 7 * back, arguments.device):
        nights[system].append(night)
print_scores({system: Scores.joined(parts) for system, parts in nights.items()})
