"""What ran in a home, and how it ended."""

from datetime import date, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from nightfill.storage.record import Record

FILE = "runs.json"
KEPT = 2000


class Run(BaseModel):
    run_id: str
    step: str
    status: Literal["running", "succeeded", "failed", "interrupted"] = "running"
    started_at: datetime
    finished_at: datetime | None = None
    day: date | None = None  # the newest day run, when the step ended
    error: str | None = None


class Runs(Record):
    runs: list[Run] = []
    reported_files: list[str] = []  # the failed deliveries that have already failed a night

    @classmethod
    def of(cls, root: Path) -> Self:
        return cls.load(root / FILE)

    def store(self, root: Path) -> None:
        self.runs = self.runs[-KEPT:]
        self.save(root / FILE)
