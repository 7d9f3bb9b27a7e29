"""The blend under the literature's protocol: the last event is the target, and its time is unknown."""

import numpy as np
import torch

from benchmarks.common import parser, print_scores, quietly
from benchmarks.data import load
from nightfill.models.gaps import NO_FILLS
from nightfill.models.metrics import Scores
from nightfill.models.model import Model
from nightfill.models.networks.training import train
from nightfill.models.ranker import Ranker
from nightfill.models.recipe import RECIPES
from nightfill.models.reproduction import best_of, judge, leave_last_out, sampled_contenders
from nightfill.models.weekly import WEIGHER_RATE

options = parser(__doc__)
options.add_argument("--file-order", action="store_true", help="keep the file's order within a day")
arguments = options.parse_args()
test = leave_last_out(load(arguments.folder, arguments.name, arguments.file_order))
validation = leave_last_out(test.log)

# The target is the next event, not the next session, so the networks keep the order within sessions.
recipe = RECIPES["default"].with_networks(knows_sessions=False, session_items=None)
model = Model(recipe, []).to(arguments.device)
model.take_in(test.log)
blend, epochs = model.next_blend, recipe.sasrec.max_epochs
for name in blend.networks:
    setattr(
        model, name, train(getattr(model, name), validation.log, epochs, 0, quietly, validation.at_most(2000))
    )

lessons = Ranker(model, validation.log).lessons(validation, blend, NO_FILLS)
for_trust = np.arange(len(validation)) % 5 == 0
blend.weigher = blend.weigher.taught(lessons.where(~for_trust), recipe.blend_epochs, WEIGHER_RATE, 0, quietly)
blend.fit(lessons.where(for_trust))
for name in blend.networks:
    setattr(model, name, train(getattr(model, name), test.log, epochs // 4, 0, quietly))


@torch.no_grad()
def ranked(contenders: np.ndarray | None) -> np.ndarray:
    """The blend's top items: among the contenders, or among its own candidates."""
    lists, done = [], 0
    for candidates, sheet in Ranker(model, test.log).sheets(blend, test.gaps, NO_FILLS, contenders):
        items, scores = candidates.items, blend(sheet).cpu().numpy()
        if contenders is not None:
            competing = (items[:, :, None] == contenders[done : done + len(items), None]).any(2)
            scores = np.where(competing, scores, -np.inf)
        lists.append(best_of(items, scores))
        done += len(items)
    return np.concatenate(lists)


sasrec = judge("SASRec", model.sasrec, test)
print_scores(
    {
        "nightfill, full ranking": Scores.of(test, ranked(None)),
        "nightfill, 99 negatives": Scores.of(test, ranked(sampled_contenders(test))),
        "its SASRec, full ranking": sasrec.full,
        "its SASRec, 99 negatives": sasrec.sampled,
    }
)
