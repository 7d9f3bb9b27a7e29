"""What ran in a home, and how it ended."""

from datetime import date, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from nightfill.storage.record import Record

FILE = "runs.json"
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


class Runs(Record):
    runs: list[Run] = Field(default_factory=list)
    reported_files: list[str] = Field(default_factory=list)  # failed files that have failed a night

    @classmethod
    def of(cls, root: Path) -> Self:
        return cls.load(root / FILE)

    def store(self, root: Path) -> None:
        self.runs = self.runs[-KEPT:]
        self.save(root / FILE)
