"""Steps take turns in a home, and leave a record of how they ended."""

import errno
import fcntl
import functools
import logging
import os
import socket
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from nightfill.errors import NightfillError, Refused, first_line
from nightfill.home import Home
from nightfill.storage.purge import purge
from nightfill.storage.runs import Run, Runs

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger(__name__)
_held: set[tuple[int, Path]] = set()


class Superseded(NightfillError):
    """Another run changed the lake between two steps of a night, so the night must be run again."""


@contextmanager
def locked(home: Home, purpose: str) -> Iterator[None]:
    """Hold the home's lock. A thread may take it again, and the system frees it when the process dies.

    Whoever gets it first clears up after a run that died, and finishes an erasure that was cut short.
    """
    holder = (threading.get_ident(), home.root)
    if holder in _held:
        yield
        return
    with (home.root / "lock").open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            log.warning("Waiting for %s to finish.", file.read().decode() or "another run")
            fcntl.flock(file, fcntl.LOCK_EX)
        _held.add(holder)
        try:
            with _tidy(home):
                file.truncate(0)
                file.write(f"{purpose} (process {os.getpid()} on {socket.gethostname()})".encode())
                _close_abandoned_runs(home)
                purge(home.root, home.lake)
                yield
        finally:
            _held.remove(holder)
            fcntl.flock(file, fcntl.LOCK_UN)  # closing alone would leave it with any forked child


def step(work: Callable[Concatenate[Home, P], T]) -> Callable[Concatenate[Home, P], T]:
    """Run the function under the home's lock, and record the run under the function's name."""

    @functools.wraps(work)
    def run(home: Home, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with locked(home, work.__name__), _recorded(home, work.__name__):
            return work(home, *args, **kwargs)

    return run


@contextmanager
def _tidy(home: Home) -> Iterator[None]:
    """Half-written parts go before anything is written, since they may be what fills the disk."""
    home.lake.sweep()
    try:
        with _full_disk_explained():
            yield
    finally:
        home.lake.sweep()


@contextmanager
def _full_disk_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if os.strerror(errno.ENOSPC) in str(error):  # Python, Arrow, Spark and Postgres each wrap it
            raise NightfillError(
                "A disk is full: that of the home, of the temporary folder or of the database. "
                "Free some space, then run the command again."
            ) from None
        raise


@contextmanager
def _recorded(home: Home, name: str) -> Iterator[None]:
    run = Run(run_id=uuid.uuid4().hex, step=name, started_at=datetime.now(UTC))
    refused = False
    _record(home, run)
    try:
        with _full_disk_explained():
            yield
        run.status, run.day = "succeeded", home.lake.state().day
    except Refused:
        refused = True
        raise
    except Exception as error:
        run.status = "superseded" if isinstance(error, Superseded) else "failed"
        run.error = first_line(error)
        home.lake.sweep()  # on a full disk, this makes room for the record
        raise
    except BaseException:
        run.status = "interrupted"
        raise
    finally:
        run.finished_at = datetime.now(UTC)
        _record(home, run, keep=not refused)


def _record(home: Home, run: Run, keep: bool = True) -> None:
    record = Runs.of(home.root)
    record.runs = [other for other in record.runs if other.run_id != run.run_id] + [run] * keep
    record.store(home.root)


def _close_abandoned_runs(home: Home) -> None:
    """Whoever has just got the lock knows that a run still marked as running has died."""
    for run in Runs.of(home.root).runs:
        if run.status == "running":
            _record(home, run.model_copy(update={"status": "interrupted"}))
