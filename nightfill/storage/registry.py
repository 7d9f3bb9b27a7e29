"""Every training's outcome, and which bundle serves."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from nightfill.storage.record import Record, write_whole


class Evaluation(BaseModel):
    protocol: str  # replay, gap_recovery, calibration, cart, ...
    system: str  # candidate, current, trending, ...
    metric: str  # hr@10, ndcg@10, ...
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
    inherits_from: datetime | None = None  # of a warm start: when its line was trained from scratch
    deleted: bool = False

    @property
    def line_began_at(self) -> datetime:
        """The weights hold nothing of shoppers who were erased before this."""
        return self.inherits_from or self.trained_at


class Trainings(Record):
    current: str | None = None
    history: list[Training] = []
    rolled_back_at: datetime | None = None

    @property
    def bundles(self) -> dict[str, Training]:
        """The trainings whose bundles are still stored, oldest first."""
        return {t.version: t for t in self.history if t.version and not t.deleted}

    @property
    def current_training(self) -> Training | None:
        return self.bundles.get(self.current or "")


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

    def remove(self, versions: Collection[str]) -> None:
        """Delete these bundles, and any folder that a killed run left behind. Hold the home's lock."""
        trainings = self.load()
        if versions:
            for training in trainings.history:
                training.deleted |= training.version in versions
            if trainings.current in versions:
                promoted = [version for version, t in trainings.bundles.items() if t.status == "promoted"]
                trainings.current = promoted[-1] if promoted else None
            self.save(trainings)
        for folder in self.root.glob("????-??-??-*/"):
            if trainings.history and folder.name not in trainings.bundles:
                shutil.rmtree(folder)
