"""What ran in a home, and how it ended."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, Field

from nightfill.storage.record import Record
from nightfill.storage.store import Store

HOME_LOCK, TRAINING_LOCK = "lock", "training.lock"
TRAINING_STEPS = {"train", "train_cart"}
KEPT = 2000


class Run(BaseModel):
    run_id: str
    step: str
    status: Literal["running", "succeeded", "failed", "interrupted", "superseded"] = "running"
    started_at: datetime
    finished_at: datetime | None = None
    day: date | None = None  # the newest day run, when the step ended
    error: str | None = None

    @property
    def seconds(self) -> float | None:
        return round((self.finished_at - self.started_at).total_seconds(), 1) if self.finished_at else None

    @property
    def lock(self) -> str:
        """The one that it holds while it runs."""
        return TRAINING_LOCK if self.step in TRAINING_STEPS else HOME_LOCK


class Runs(Record):
    NAME: ClassVar[str] = "runs.json"

    runs: list[Run] = Field(default_factory=list)
    reported_files: list[str] = Field(default_factory=list)  # failed deliveries that have failed a night

    @classmethod
    @contextmanager
    def editing(cls, store: Store) -> Iterator[Self]:
        """Under a lock of its own, since a training runs beside the other steps."""
        with store.lock("runs.lock"):
            record = cls.load(store)
            yield record
            record.runs = record.runs[-KEPT:]
            record.save(store)
