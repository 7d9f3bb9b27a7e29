"""Train on a GPU, then fill the same gaps there and on the CPU, and compare answers and times."""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import parser, print_rows, quietly
from benchmarks.data import load
from nightfill.models.bundle import Bundle
from nightfill.models.candidate import train_candidate
from nightfill.models.gaps import Gaps
from nightfill.models.ranker import Ranker
from nightfill.models.recipe import RECIPES

arguments = parser(__doc__).parse_args()
log = load(arguments.folder, arguments.name)
started = time.monotonic()
bundle = train_candidate(log, RECIPES["default"], None, arguments.device, quietly).bundle
rows = [[f"Training on {arguments.device}, seconds", f"{time.monotonic() - started:.0f}"]]

gaps, picks = Gaps.between_sessions(log, np.arange(len(log.user_ids))), []
with tempfile.TemporaryDirectory() as folder:
    for name, content in bundle.files().items():
        Path(folder, name).write_bytes(content)
    for device in (arguments.device, torch.device("cpu")):
        model, started = Bundle.load(Path(folder), device).served.bind(log.catalog), time.monotonic()
        picks.append(Ranker(model, log).fill(gaps, 1))
        rows.append([f"Filling {len(gaps):,} gaps on {device}, seconds", f"{time.monotonic() - started:.1f}"])

differences = np.abs(picks[0].scores - picks[1].scores)
rows.append(["Gaps with different items", np.count_nonzero(picks[0].items != picks[1].items)])
rows.append(
    ["Median and largest difference in confidence", f"{np.median(differences):.1e}, {differences.max():.1e}"]
)
print_rows(["Measure", "Value"], rows)
