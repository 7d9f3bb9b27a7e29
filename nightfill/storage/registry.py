"""Every training's outcome, and which bundle serves."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel

from nightfill.errors import Damaged
from nightfill.storage.record import Record
from nightfill.storage.store import Store

VERSION = re.compile(r"\d{4}-\d\d-\d\d-\w+")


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
    trained_at: datetime  # when it read the lake
    evaluations: list[Evaluation] = []
    best_baseline: str | None = None
    shortfall: tuple[float, float] = (0, 0)  # the sum and the variance of the losses that promotions allowed
    curves: list[tuple[str, int, float | None, float | None]] = []  # component, epoch, loss, validation
    inherits_from: datetime | None = None  # of a warm start: when its line was trained from scratch
    rolled_back: bool = False
    deleted: bool = False

    @property
    def line_began_at(self) -> datetime:
        """The weights hold nothing of shoppers who were erased before this."""
        return self.inherits_from or self.trained_at


class Trainings(Record):
    current: str | None = None
    history: list[Training] = []
    rolled_back_at: datetime | None = None

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Only a rollback leaves promoted bundles after the current one."""
        for training in reversed(stored["history"]):
            if training["version"] == stored["current"]:
                break
            training["rolled_back"] = training["status"] == "promoted"
        return stored

    @property
    def bundles(self) -> dict[str, Training]:
        """The trainings whose bundles are still stored, oldest first."""
        return {t.version: t for t in self.history if t.version and not t.deleted}

    @property
    def current_training(self) -> Training | None:
        return self.bundles.get(self.current or "")

    @property
    def best_baseline(self) -> str:
        """As the latest training found. It makes the lists while there is no bundle."""
        return next((t.best_baseline for t in reversed(self.history) if t.best_baseline), "trending")


@dataclass(frozen=True)
class Registry:
    store: Store
    folder: str

    @property
    def name(self) -> str:
        return f"{self.folder}/registry.json"

    def load(self) -> Trainings:
        trainings = Trainings.load(self.store, self.name)
        if not trainings.history and self._stored_versions() and not self.store.exists(self.name):
            raise Damaged(self.store.path(self.name), "is missing")
        return trainings

    def save(self, trainings: Trainings) -> None:
        trainings.save(self.store, self.name)

    def files(self, version: str) -> dict[str, bytes]:
        found = self.store.list(f"{self.folder}/{version}")
        return {info.base_name: self.store.read(name) or b"" for name, info in found.items() if info.is_file}

    def add(self, version: str, files: dict[str, bytes]) -> None:
        self.save(self.load())  # so that bundles with no registry always mean damage
        for name, content in files.items():
            with self.store.writing(f"{self.folder}/{version}/{name}") as file:
                file.write(content)

    def remove(self, versions: Collection[str]) -> None:
        """Delete these bundles, and any that a killed run left behind. Hold the home's lock."""
        trainings = self.load()
        if versions:
            for training in trainings.history:
                if training.version in versions:
                    training.deleted, training.curves = True, []
            if trainings.current in versions:
                promoted = [t for t in reversed(trainings.bundles.values()) if t.status == "promoted"]
                trainings.current = min(promoted, key=lambda t: t.rolled_back).version if promoted else None
            self.save(trainings)
        for version in self._stored_versions() - trainings.bundles.keys():
            self.store.delete(f"{self.folder}/{version}")

    def _stored_versions(self) -> set[str]:
        return set(
            filter(VERSION.fullmatch, (info.base_name for info in self.store.list(self.folder).values()))
        )
