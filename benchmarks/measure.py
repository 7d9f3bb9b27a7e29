"""Time and peak memory of some work, in a process of its own so that nothing is warm or left over."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from multiprocessing import get_context
from typing import Any, NamedTuple

import psutil


class Measured(NamedTuple):
    result: Any
    seconds: float
    peak_gb: float


def apart(work: Callable[..., Any], *arguments: object, beside: Iterable[int] = ()) -> Measured:
    """The memory is that of the process, of those with the ids `beside`, and of all that they start."""
    before = set(psutil.Process().children())
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        future, peak = pool.submit(timed, work, *arguments), 0
        roots = [*set(psutil.Process().children()) - before, *map(psutil.Process, beside)]
        while not wait([future], 0.25).done:
            peak = max(peak, sum(map(_bytes, roots)))
        return Measured(*future.result(), peak / 1e9)


def timed(work: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def print_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    header = list(header)
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def _bytes(root: psutil.Process) -> int:
    """Resident pages, with the shared ones (libraries, Postgres's buffers) counted once."""
    usages = []
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                usages.append(process.memory_info())
    return sum(used.rss - used.shared for used in usages) + max((used.shared for used in usages), default=0)
