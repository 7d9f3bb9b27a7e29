"""The add-to-cart paper's tables: train on all but the last ten days, and test on those."""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.cart_data import DATA_SETS
from benchmarks.cart_rnn import Recurrent
from benchmarks.common import print_rows
from nightfill.models.cart.challenger import held_out_periods, train_bundle
from nightfill.models.cart.metrics import METRICS, CartScores, ItemKNN, System, score
from nightfill.models.cart.model import CartModel
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.cart.sessions import Sessions
from nightfill.models.data.interactions import to_date
from nightfill.models.networks.progress import Progress
from nightfill.models.training.devices import choose_device

TEST_DAYS = 10
SERVED = "Served blend"


class LatestViews:
    """The session's own items, the latest first, and then the most carted."""

    def __init__(self, sessions: Sessions) -> None:
        self.ids = [item.id for item in sessions.items]

    def rank(self, sessions: Sequence[Sequence[str]], k: int) -> list[list[str]]:
        return [list(dict.fromkeys([*viewed[::-1], *self.ids[:k]]))[:k] for viewed in sessions]


def systems(past: Sessions, recipe: CartRecipe, device) -> dict[str, Callable[[], System]]:
    @cache
    def trained(recipe: CartRecipe) -> CartModel:
        return train_bundle(past, held_out_periods(past), recipe, device, Progress()).served

    def alone(**changes) -> CartModel:
        return trained(replace(recipe, blends=False, **changes))

    made = {
        "Latest views": lambda: LatestViews(past),
        "Item-kNN": lambda: ItemKNN(past),
        "GRU, ids": lambda: Recurrent(past, replace(recipe, reads_text=False), device),
        "Parallel GRU, ids and text": lambda: Recurrent(past, recipe, device),
        "CNN, ids": lambda: alone(reads_text=False),
        "CNN": lambda: replace(trained(recipe), scorer=None),
        "CNN, first clicks": lambda: alone(shortening="first"),
        "CNN, first and last clicks": lambda: alone(shortening="first_and_last"),
        SERVED: lambda: trained(recipe),
    }
    if not past.words.any():  # these would repeat their neighbours
        del made["Parallel GRU, ids and text"], made["CNN, ids"]
    return made


def print_tables(results: dict[str, dict[str, CartScores]]) -> None:
    for protocol, counted in next(iter(results.values())).items():
        print(f"{protocol}: {len(counted)} prefixes")
        rows = []
        for name, scores in results.items():
            lead = results.get(SERVED, scores)[protocol] - scores[protocol]
            figures = (f"{value:.4f}" for value in scores[protocol].values.mean(0))
            rows.append(
                [name, *figures, "{:+.4f} ({:+.4f} to {:+.4f})".format(*lead.estimates()["recall@5"])]
            )
        print_rows(["System", *METRICS, "The blend's lead in recall@5"], rows)


def print_latency(model: CartModel, ids: list[str]) -> None:
    random, rows = np.random.default_rng(0), []
    for clicks in (1, 10, 1000):
        seconds = []
        for viewed in random.choice(ids, (300, clicks)).tolist():
            started = time.thread_time()
            model.predict(viewed, 10)
            seconds.append(time.thread_time() - started)
        rows.append([clicks, *(f"{1000 * value:.1f}" for value in np.quantile(seconds, [0.5, 0.99]))])
    print_rows(["Clicks", "Median CPU ms", "p99 CPU ms"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the data sets")
    parser.add_argument("name", choices=DATA_SETS)
    parser.add_argument("--device", type=choose_device, default="auto")
    parser.add_argument("--examples", type=int, default=CartRecipe.max_examples, help="for each network")
    parser.add_argument("--prefixes", type=int, default=10_000, help="the most that are tested")
    parser.add_argument("--only", nargs="+", metavar="SYSTEM", help="rows of the table; default: all")
    arguments = parser.parse_args()

    sessions = DATA_SETS[arguments.name](arguments.folder)
    first = sessions.last_day - TEST_DAYS + 1
    past, prefixes = sessions.before(first), sessions.prefixes(first, sessions.last_day, arguments.prefixes)
    print(f"{len(past.ends)} prefixes of {len(past.items)} items to train on.")
    print(f"Testing on {len(prefixes)} of {len(sessions.ends) - len(past.ends)} from {to_date(first)}.\n")
    made, results = systems(past, CartRecipe(max_examples=arguments.examples), arguments.device), {}
    for name in arguments.only or made:
        started = time.process_time()
        system = made[name]()
        print(f"{name}: trained in {time.process_time() - started:.0f} CPU seconds", flush=True)
        results[name] = score(system, prefixes)
    print_tables(results)
    if SERVED in results:
        print_latency(made[SERVED](), [item.id for item in past.items])


if __name__ == "__main__":
    main()
