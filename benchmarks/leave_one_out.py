"""The blend under the literature's protocol: the last event is the target, and its time is unknown."""

import numpy as np
import torch

from benchmarks.common import parser, print_scores
from benchmarks.data import load
from nightfill.models.data.gaps import NO_FILLS
from nightfill.models.evaluation.metrics import Scores
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import train
from nightfill.models.paper.scenarios import best_of, leave_last_out, sampled_contenders, score_network
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.parts import NETWORKS
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.ranking.sample import Sample
from nightfill.models.training.trial import SCORER_RATE

options = parser(__doc__)
options.add_argument("--file-order", action="store_true", help="keep the file's order within a day")
arguments = options.parse_args()
test = leave_last_out(load(arguments.folder, arguments.name, arguments.file_order))
validation = leave_last_out(test.data)

# The target is the next event, not the next session, so the networks keep the order within sessions.
recipe = RECIPES["default"].with_networks(knows_sessions=False, session_items=None)
model = Model(recipe, []).to(arguments.device)
model.extend_vocabulary(test.data)
epochs = recipe.sasrec.max_epochs
for name in NETWORKS:
    setattr(
        model,
        name,
        train(getattr(model, name), validation.data, epochs, 0, Progress(), validation.at_most(2000)),
    )

examples = Ranker(model, validation.data).examples(validation, model.next_blend, NO_FILLS)
scorer = model.next_blend.scorer.fitted(
    Sample.of(examples), recipe.blend_epochs, SCORER_RATE, 0, Progress(), "list scorer"
)
blend = Blend(model.next_blend.parts, scorer)
for name in NETWORKS:
    setattr(model, name, train(getattr(model, name), test.data, epochs // 4, 0, Progress()))


@torch.no_grad()
def ranked(contenders: np.ndarray | None) -> np.ndarray:
    """The blend's top items: among the contenders, or among its own candidates."""
    lists, done = [], 0
    for candidates, inputs in Ranker(model, test.data).batches(blend, test.gaps, NO_FILLS, contenders):
        items, scores = candidates.items, blend(inputs).cpu().numpy()
        if contenders is not None:
            competing = (items[:, :, None] == contenders[done : done + len(items), None]).any(2)
            scores = np.where(competing, scores, -np.inf)
        lists.append(best_of(items, scores))
        done += len(items)
    return np.concatenate(lists)


sasrec = score_network("SASRec", model.sasrec, test)
print_scores(
    {
        "nightfill, full ranking": Scores.of(test, ranked(None)),
        "nightfill, 99 negatives": Scores.of(test, ranked(sampled_contenders(test))),
        "its SASRec, full ranking": sasrec.full,
        "its SASRec, 99 negatives": sasrec.sampled,
    }
)
