"""Progress bars, on stderr."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized

from rich.console import Console
from rich.progress import Progress

LOG_EVERY_SECONDS = 30

console = Console(stderr=True)
log = logging.getLogger(__name__)


def track[T](steps: Iterable[T], label: str) -> Iterator[T]:
    """Yield the steps under a bar. Off a terminal, as in Airflow, log a line now and then instead."""
    total = len(steps) if isinstance(steps, Sized) else None
    if console.is_terminal:
        with Progress(console=console, transient=True) as bar:
            yield from bar.track(steps, total=total, description=label)
        return
    logged = time.monotonic()
    for done, step in enumerate(steps):
        if time.monotonic() - logged > LOG_EVERY_SECONDS:
            log.info("%s: %d %s", label, done, f"of {total}" if total else "done")
            logged = time.monotonic()
        yield step
