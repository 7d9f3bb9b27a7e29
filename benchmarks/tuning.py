"""A small search for settings, and a cache that lets a long benchmark resume."""

import hashlib
import pickle
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Settings = dict[str, Any]
Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Cache:
    """Results by name. Empty its folder after a change to the code."""

    folder: Path | None

    def get[T](self, name: object, work: Callable[[], T]) -> T:
        file = self.folder and self.folder / hashlib.sha256(repr(name).encode()).hexdigest()[:24]
        if file and file.exists():
            return pickle.loads(file.read_bytes())
        started, result = time.process_time(), work()
        print(f"{time.process_time() - started:6.1f} s  {name}", file=sys.stderr, flush=True)
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(pickle.dumps(result))
        return result


def add_cache_option(options: ArgumentParser) -> ArgumentParser:
    options.add_argument("--cache", type=Path, help="a folder of your own for results, to resume from")
    return options


def tune(quality: Callable[[Settings], float], grid: Grid, *starts: Settings) -> Settings:
    """The best of the peaks that those starts lead to."""
    known = cache(lambda pairs: quality(dict(pairs)))

    def measured(settings: Settings) -> float:
        return known(tuple(settings.items()))

    return max((_climb(measured, grid, start) for start in starts), key=measured)


def _climb(quality: Callable[[Settings], float], grid: Grid, best: Settings) -> Settings:
    """Step along one ordered axis at a time for as long as that gains, until no axis does."""
    before = None
    while best != before:
        before = best
        for name, values in grid.items():
            for step in (1, -1):
                while 0 <= (place := values.index(best[name]) + step) < len(values):
                    if quality(trial := best | {name: values[place]}) <= quality(best):
                        break
                    best = trial
    return best
