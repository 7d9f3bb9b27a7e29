"""A lock in a bucket: an object that its holder keeps rewriting, each time only over the version before.

A holder can stall at any moment, even between checking its turn and writing. So it first enters a write in
the lock, which only the holder can do, and then makes it over the version that it named there. Whoever
takes the lock next finishes that write before anything else. If the stalled one wakes, it changes nothing.
Clocks decide only how soon a silent holder is replaced.
"""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nightfill.errors import BucketError, NightfillError
from nightfill.storage.address import BucketPath
from nightfill.storage.bucket import objects

FORMAT = 1
RENEWALS = 6  # within the time for which a turn lasts
SEEMS_DEAD = 2 / 3  # of that time: so all of a dead process's locks seem so before any is taken over

log = logging.getLogger(__name__)


class Write(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: str  # from the lock's folder, so that it means the same in a copy of the home
    content: bytes
    over: Any  # a version, or None


class Turn(BaseModel):
    """What the lock holds."""

    format: int = FORMAT
    token: str | None = None  # the holder's; None while it is free
    holder: str = ""
    seconds: int = 0
    write: Write | None = None
    nonce: str = Field(default_factory=lambda: uuid.uuid4().hex)  # S3 tells versions apart by their content


def look(path: BucketPath) -> tuple[Turn, Any, float]:
    """The turn, its version, and what share of its time has passed in silence."""
    try:
        content, meta = objects.get(path)
    except FileNotFoundError:
        return Turn(), None, 1
    turn = Turn()
    with suppress(ValidationError):  # such as the lock file of a home that was copied from a disk
        turn = Turn.model_validate_json(content)
    if turn.format > FORMAT:
        raise NightfillError(f"{path} was written by a newer Nightfill. Upgrade this one.")
    silence = (datetime.now(UTC) - meta["last_modified"]).total_seconds() - 1  # it is cut to whole seconds
    return turn, objects.version(meta), silence / turn.seconds if turn.token else 1


class Lease:
    def __init__(self, path: BucketPath, holder: str) -> None:
        self.path, self._holder, self._token = path, holder, uuid.uuid4().hex
        self._seconds = objects.patience()
        self._version: Any = None
        self._unfinished: Write | None = None
        self._mutex, self._ended = threading.Lock(), threading.Event()

    @contextmanager
    def held(self, say_who_has_it: bool) -> Iterator[Self]:
        self._wait_for_turn(say_who_has_it)
        threading.Thread(target=self._keep, daemon=True).start()
        try:
            with self._mutex:
                self._finish()
            yield self
        finally:
            self._ended.set()
            with self._mutex, suppress(BucketError):  # then it runs out, or has
                self._rewrite(None)

    def confirm(self) -> None:
        """Raise unless the turn has been ours without a break."""
        with self._mutex:
            self._refuse_if_unsure()
            self._rewrite(self._token)

    def write(self, name: str, content: bytes) -> None:
        with self._mutex:
            self._refuse_if_unsure()
            found = objects.head(self.path.parent / name)
            self._unfinished = Write(name=name, content=content, over=found and objects.version(found))
            self._rewrite(self._token)
            if not self._finish():
                raise self._lost()

    def _wait_for_turn(self, say_who_has_it: bool) -> None:
        pause = 0.05
        while True:
            turn, self._version, silence = look(self.path)
            if silence >= 1:
                self._unfinished = turn.write
                with suppress(objects.Changed):
                    return self._swap(self._token)
            elif say_who_has_it:
                log.warning("Waiting for %s to finish.", turn.holder or "another run")
                say_who_has_it = False
            time.sleep(pause := min(2 * pause, self._seconds / 30))

    def _keep(self) -> None:
        while not self._ended.wait(self._seconds / RENEWALS):
            with self._mutex, suppress(BucketError):  # the holder finds out when it next writes
                if not self._ended.is_set():
                    self._rewrite(self._token)

    def _finish(self) -> bool:
        """False if the file is no longer the version named: the write was made, and others after it."""
        write, made = self._unfinished, False
        if write:
            with suppress(objects.Changed):
                made = bool(objects.swap(self.path.parent / write.name, write.content, write.over))
        self._unfinished = None
        return made

    def _rewrite(self, token: str | None) -> None:
        while True:
            with suppress(objects.Changed):
                return self._swap(token)
            turn, version, _ = look(self.path)
            if turn.token != self._token:
                raise self._lost()
            self._version = version  # a renewal landed that had seemed to fail

    def _swap(self, token: str | None) -> None:
        turn = Turn(token=token, holder=self._holder, seconds=self._seconds, write=self._unfinished)
        self._version = objects.swap(self.path, turn.model_dump_json().encode(), self._version)

    def _refuse_if_unsure(self) -> None:
        """What is done next, such as a sweep, would depend on whether that write is still to land."""
        if self._unfinished:
            self._rewrite(self._token)
            raise BucketError(
                f"{self.path.parent / self._unfinished.name} could not be written. Run the command again."
            )

    def _lost(self) -> BucketError:
        return BucketError(
            f"This run lost its turn at {self.path}: it was silent for over {self._seconds} seconds, and "
            "another took over. It has changed nothing since. Run the command again if it is still needed."
        )
