"""Parquet tables made of immutable folders ("parts"), and one commit record that names the live ones.

A step writes new parts first and the record last, so a step that dies leaves the lake as it was.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from nightfill.errors import NightfillError
from nightfill.storage.deliveries import Delivery
from nightfill.storage.record import Record
from nightfill.storage.schemas import SCHEMAS


class State(Record):
    timezone: str | None = None
    parts: dict[str, list[str]] = {}
    deliveries: list[Delivery] = []
    email_key: str | None = None  # the fingerprint of the key, once emails were loaded
    day: date | None = None  # the newest day run; histories end with it
    sessionized: list[str] = []  # the event parts that the histories have taken in
    filled_with: str | None = None  # the bundle and settings behind the fills
    listed_from: list[str] | None = None  # the `enriched_index` parts that the lists were made from
    listed_day: date | None = None
    listed_version: str | None = None  # None: the lists are trending items

    def add(self, part: Path) -> None:
        self.parts.setdefault(part.parent.name, []).append(part.name)

    def replace(self, part: Path) -> None:
        self.parts[part.parent.name] = [part.name]


@dataclass(frozen=True)
class Lake:
    root: Path
    timezone: str

    def state(self) -> State:
        state = State.load(self.root / "commit.json")
        if state.parts.get("events") and state.timezone != self.timezone:
            raise NightfillError(
                f"This lake's days were cut in {state.timezone}, but shop.timezone is {self.timezone}. "
                "Set it back, or load the files into a new home."
            )
        return state

    @contextmanager
    def commit(self) -> Iterator[State]:
        """Change the state, then delete the parts that it does not name. Hold the home's lock."""
        state = self.state()
        yield state
        state.timezone = self.timezone
        state.save(self.root / "commit.json")
        for part in self.root.glob("*/*"):
            if part.name not in state.parts.get(part.parent.name, []):
                shutil.rmtree(part)

    def new_part(self, table: str) -> Path:
        part = self.root / table / uuid.uuid4().hex
        part.mkdir(parents=True)
        return part

    def write_part(self, table: str, rows: pa.Table) -> Path:
        part = self.new_part(table)
        pq.write_table(rows.select(SCHEMAS[table].names).cast(SCHEMAS[table]), part / "0.parquet")
        return part

    def parts(self, table: str) -> list[Path]:
        return [self.root / table / name for name in self.state().parts.get(table, [])]

    def dataset(self, table: str, parts: list[Path] | None = None) -> ds.Dataset:
        """The table's live parts, or the given ones."""
        parts = self.parts(table) if parts is None else parts
        files = [str(file) for part in parts for file in sorted(part.glob("*.parquet"))]
        return ds.dataset(files, SCHEMAS[table], format="parquet")
