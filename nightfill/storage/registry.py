"""Every training's outcome, and which bundle serves."""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from nightfill.storage.record import Record, write_whole


class Evaluation(BaseModel):
    protocol: str  # replay or gap_recovery
    system: str  # candidate, current, trending, ...
    metric: str  # hr@10 or ndcg@10
    value: float
    low: float  # the 95% interval
    high: float
    queries: int
    period_start: date
    period_end: date


class Training(BaseModel):
    version: str | None  # None: no bundle came of it
    status: Literal["promoted", "refused", "skipped"]
    reason: str
    recipe: str
    trained_through: date | None
    trained_at: datetime
    evaluations: list[Evaluation] = []


class Trainings(Record):
    current: str | None = None
    history: list[Training] = []


@dataclass(frozen=True)
class Registry:
    root: Path

    def load(self) -> Trainings:
        return Trainings.load(self.root / "registry.json")

    def save(self, trainings: Trainings) -> None:
        trainings.save(self.root / "registry.json")

    def folder(self, version: str) -> Path:
        return self.root / version

    def store(self, version: str, files: dict[str, bytes]) -> None:
        self.folder(version).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_whole(self.folder(version) / name, content)
