"""Hide trips at rates that differ by shopper, fit on what is left, and ask which of its gaps hide one."""

import numpy as np
import torch
from scipy.stats import mannwhitneyu

from benchmarks.common import parser, print_rows
from benchmarks.data import load
from nightfill.models.data.thinning import thin
from nightfill.models.features.rhythm import prior_chance
from nightfill.models.ranking.elsewhere import Elsewhere
from nightfill.models.ranking.recipe import Recipe

options = parser(__doc__)
options.add_argument("--shares", type=float, nargs="+", default=[0.1, 0.2, 0.4], help="each at most 0.5")
options.add_argument("--spread", type=float, default=1, help="of shoppers' rates, as a multiple of the share")
options.add_argument("--seed", type=int, default=0)
arguments = options.parse_args()
data, random, rows = load(arguments.folder, arguments.name), np.random.default_rng(arguments.seed), []


def auc(scores: np.ndarray, right: np.ndarray) -> str:
    return f"{mannwhitneyu(scores[right], scores[~right]).statistic / right.sum() / (~right).sum():.3f}"


for share in arguments.shares:
    # Evenly spread, which is not how the model's own training draws them.
    rates = share * (1 + arguments.spread * random.uniform(-1, 1, len(data.user_ids)))
    rest, gaps, hides_trip = thin(data, rates, random)
    torch.manual_seed(arguments.seed)
    model = Elsewhere().to(arguments.device)
    model.fit(rest, Recipe().elsewhere_gaps, arguments.seed + 1)
    chance, prior = model.chance(rest, rest, gaps, share), prior_chance(rest, gaps, share)
    fifths = np.array_split(np.argsort(chance, kind="stable"), 5)
    calibration = [f"{chance[fifth].mean():.3f} / {hides_trip[fifth].mean():.3f}" for fifth in fifths]
    aucs = [auc(scores, hides_trip) for scores in (gaps.last - gaps.first, prior, chance)]
    rows.append([share, len(gaps), *aucs, *calibration])
names = [f"Fifth {number}: said / was" for number in range(1, 6)]
print_rows(["Share", "Gaps", "AUC of length", "of the prior", "of the model", *names], rows)
