"""Train on a GPU, then fill the same gaps there and on the CPU, and compare answers and times."""

import time

import numpy as np
import torch

from benchmarks.common import parser, print_rows, quietly
from benchmarks.data import load
from nightfill.models.data.gaps import Gaps
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.challenger import train_challenger

arguments = parser(__doc__).parse_args()
data = load(arguments.folder, arguments.name)
started = time.monotonic()
bundle = train_challenger(data, RECIPES["default"], None, arguments.device, quietly).bundle
rows = [[f"Training on {arguments.device}, seconds", f"{time.monotonic() - started:.0f}"]]

gaps, rankings = Gaps.between_sessions(data, np.arange(len(data.user_ids))), []
for device in (arguments.device, torch.device("cpu")):
    model, started = Bundle.load(bundle.files(), device).served.bind(data.catalog), time.monotonic()
    rankings.append(Ranker(model, data).fill(gaps, 1))
    rows.append([f"Filling {len(gaps):,} gaps on {device}, seconds", f"{time.monotonic() - started:.1f}"])

differences = np.abs(rankings[0].scores - rankings[1].scores)
rows.append(["Gaps with different items", np.count_nonzero(rankings[0].items != rankings[1].items)])
rows.append(
    ["Median and largest difference in confidence", f"{np.median(differences):.1e}, {differences.max():.1e}"]
)
print_rows(["Measure", "Value"], rows)
