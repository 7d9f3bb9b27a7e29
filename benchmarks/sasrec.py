"""Our SASRec beside RecTools': the time to reach its best validation NDCG@10, and to list for every shopper.

Both learn from the same days, and are asked for each shopper's first session in the four weeks before the
scored period. Neither side's time includes that validation. OMP_NUM_THREADS holds for both.
Each runs as it comes: ours reads titles and categories too, and RecTools item ids alone.
"""

import json
import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.common import parser, print_rows
from benchmarks.data import DATA_SETS, load
from benchmarks.measure import apart, timed
from nightfill.models.data.arrays import Ints
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.models.data.splits import Cases, held_out
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.networks.network import Network
from nightfill.models.networks.predictor import Predictor
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import has_bfloat16, train
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import RECIPES

VALIDATION_DAYS, PATIENCE = 28, 5
SETTINGS = {"n_factors": 64, "n_heads": 2, "n_blocks": 1, "lr": 5e-3, "batch_size": 128, "n_negatives": 64}


class Outcome(NamedTuple):
    ndcg: float
    epochs: int
    training: float  # seconds
    listing: float
    peak_gb: float = 0.0


def theirs(python: Path, cases: Cases, settings: dict) -> Outcome:
    data, best, total = cases.data, Outcome(-1, 0, 0, 0), 0.0
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, user=data.user, item=data.item, asked=cases.gaps.user, repeats=data.has_rebuying)
        program = [python, Path(__file__).with_name("rectools_peer.py"), file.name, json.dumps(settings)]
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

            def order(word: str) -> list:
                print(word, file=peer.stdin, flush=True)
                return json.loads(peer.stdout.readline())

            epoch = 0
            while (epoch := epoch + 1) <= best.epochs + PATIENCE:
                seconds, _, ranked = order("train")
                ndcg, total = Scores.of(cases, np.array(ranked)).ndcg.mean(), total + seconds
                print(f"RecTools, epoch {epoch}: {ndcg:.4f} after {total:.0f} s", flush=True)
                if ndcg > best.ndcg:
                    best = Outcome(ndcg, epoch, total, 0)
            seconds, peak, _ = order("score")
    return best._replace(listing=seconds, peak_gb=peak)


def ours(cases: Cases, goal: float, device: torch.device) -> Outcome:
    """From scratch with one more epoch each time, until it reaches the goal or the recipe's last epoch."""
    data = cases.data
    for epochs in range(1, RECIPES["default"].sasrec.max_epochs + 1):
        network, seconds = timed(trained, replace(data), epochs, device)
        ndcg = Scores.of(cases, lists(network, data, cases.gaps.user)).ndcg.mean()
        print(f"Nightfill, {epochs} epoch(s): {ndcg:.4f} after {seconds:.1f} s", flush=True)
        if ndcg >= goal:
            break
    return Outcome(ndcg, epochs, seconds, timed(lists, network, replace(data), np.unique(data.user))[1])


def trained(data: Interactions, epochs: int, device: torch.device) -> Network:
    model = Model(RECIPES["default"], []).to(device)
    model.extend_vocabulary(data)
    return train(model.sasrec, data, epochs, 0, Progress())


def lists(network: Network, data: Interactions, users: Ints) -> Ints:
    predictor = Predictor(network)
    states = predictor.states(data, Gaps.still_open(data, users))
    return predictor.top_items(states, data, users, Eligibility.for_fills(data), K)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("python", type=Path, help="of an environment with rectools[torch]==0.19.0")
    options.add_argument("--loss", choices=["sampled_softmax", "softmax"], default="sampled_softmax")
    arguments = options.parse_args()
    scored_from = to_day(DATA_SETS[arguments.name].scored_from)
    earlier = load(arguments.folder, arguments.name).before(scored_from)
    validation = held_out(earlier, scored_from - VALIDATION_DAYS)
    # RecTools pads every history, so a short window is what makes it fast where histories are short.
    window = 10 if arguments.name == "beauty" else 50
    precision = "bf16-mixed" if has_bfloat16(arguments.device) else "32-true"  # as ours
    chosen = {"loss": arguments.loss, "precision": precision, "session_max_len": window}
    if arguments.device.type == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or RecTools would take a GPU
    peer = theirs(arguments.python, validation, SETTINGS | chosen)
    found, _, peak = apart(ours, validation, peer.ndcg, arguments.device)
    rows = [
        [name, f"{side.ndcg:.4f}", side.epochs, *(f"{figure:.2f}" for figure in side[2:])]
        for name, side in (("RecTools", peer), ("Nightfill", found._replace(peak_gb=peak)))
    ]
    print_rows([f"{len(validation):,} queries", "NDCG@10", "Epochs", "Training, s", "Listing, s", "GB"], rows)
