"""Steps take turns in a home, and leave a record of how they ended."""

import errno
import functools
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import Concatenate

from nightfill.errors import BucketError, NightfillError, Refused, first_line
from nightfill.home import Home
from nightfill.jobs.upkeep.integrity import verify
from nightfill.jobs.upkeep.purge import is_purged, purge
from nightfill.jobs.upkeep.tidying import tidy
from nightfill.storage.emails import redact
from nightfill.storage.moved import refuse_if_moved
from nightfill.storage.runs import HOME_LOCK, Run, Runs

_running: set[str] = set()  # in this process


def locked(home: Home, purpose: str) -> AbstractContextManager[None]:
    """Whoever changes the lake, a registry or the tables holds this lock."""
    return home.store.lock(HOME_LOCK, purpose)


def step[**P, T](work: Callable[Concatenate[Home, P], T]) -> Callable[Concatenate[Home, P], T]:
    """Run the function in a prepared home, under its lock, and record the run under the function's name."""

    @functools.wraps(work)
    def run(home: Home, /, *args: P.args, **kwargs: P.kwargs) -> T:
        this = Run(run_id=uuid.uuid4().hex, step=work.__name__, started_at=datetime.now(UTC))
        with home.store.lock(this.lock, this.step), _explained(home):
            refuse_if_moved(home.store)  # as it may have while this run waited
            if this.lock == HOME_LOCK:
                tidy(home)  # first, since what a dead run left may be what fills the disk
            with _recorded(home, this), _explained(home):
                prepare(home)
                return work(home, *args, **kwargs)

    return run


def prepare(home: Home) -> None:
    """Refuse a damaged home. It takes the lock only to upgrade, or to finish an erasure."""
    if home.lake.snapshot().commit.format_1:
        from nightfill.jobs.upkeep.upgrade import upgrade  # it loads Spark

        with locked(home, "an upgrade"):
            upgrade(home)
    verify(home)
    if not is_purged(home):
        with locked(home, "an erasure"):
            purge(home)


@contextmanager
def _explained(home: Home) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if os.strerror(errno.ENOSPC) in str(error):  # Python, Arrow, Spark and Postgres each wrap it
            raise NightfillError(
                "A disk is full: that of the home, of the temporary folder or of the database. "
                "Free some space, then run the command again."
            ) from None
        if on_executor := re.search(r"\.BucketError: (.*)", str(error)):
            raise BucketError(on_executor[1]) from None
        if not isinstance(error, NightfillError):
            verify(home, thorough=True)
        raise


@contextmanager
def _recorded(home: Home, run: Run) -> Iterator[None]:
    run.started_at, refused = datetime.now(UTC), False
    with Runs.editing(home.store) as record:
        for other in record.runs:  # whoever has just got a lock knows that its earlier holders have ended
            if other.status == "running" and other.lock == run.lock and other.run_id not in _running:
                other.status = "interrupted"
        record.runs.append(run)
    _running.add(run.run_id)
    try:
        yield
        run.status, run.day = "succeeded", home.lake.snapshot().commit.day
    except Refused:
        refused = True
        raise
    except Exception as error:
        run.status, run.error = "failed", redact(first_line(error))
        raise
    except BaseException:
        run.status = "interrupted"
        raise
    finally:
        run.finished_at = datetime.now(UTC)
        _running.remove(run.run_id)
        with Runs.editing(home.store) as record:
            record.runs = [other for other in record.runs if other.run_id != run.run_id] + [run] * (
                not refused
            )
