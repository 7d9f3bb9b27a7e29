"""The arguments and output that the accuracy benchmarks share."""

import argparse
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import torch

from benchmarks.data import DATA_SETS
from benchmarks.measure import print_table
from nightfill.models.evaluation.metrics import Scores, estimate
from nightfill.models.training.devices import choose_device

STARTED = time.monotonic()


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("folder", type=Path, help="the folder with the data sets")
    made.add_argument("name", choices=DATA_SETS)
    made.add_argument("--device", type=choose_device, default="auto")
    return made


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_table(header, rows)
    hardware = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{time.monotonic() - STARTED:.0f} s on a machine with {hardware}\n", flush=True)


def print_scores(systems: Mapping[str, Scores]) -> None:
    rows = [
        [name, len(scores), *("{:.4f} ({:.4f} to {:.4f})".format(*e) for e in scores.estimates().values())]
        for name, scores in systems.items()
        if len(scores)
    ]
    print_rows(["System", "Queries", "HR@10", "NDCG@10"], rows)


def change(before: Scores, after: Scores) -> str:
    shares = (gain / before.ndcg.mean() for gain in estimate(before.user, (after - before).ndcg))
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*shares)


def quietly(steps: Iterable, label: str) -> Iterable:
    return steps
