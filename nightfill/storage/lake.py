"""Parquet tables made of immutable folders ("parts"), and one commit record that names the live ones.

A step writes new parts first and the record last, so a step that dies leaves the lake as it was.
"""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from nightfill.storage.deliveries import Delivery
from nightfill.storage.record import Record, sync
from nightfill.storage.schemas import SCHEMAS

MAX_PARTS = 8  # of a table, before a night merges the small ones


class Parts(Record):
    """The piece of the commit record that is read most, and that does not grow with the deliveries."""

    parts: dict[str, list[str]] = {}


class State(Parts):
    timezone: str | None = None  # in which the days were cut
    deliveries: list[Delivery] = []
    email_key: str | None = None  # the fingerprint of the key, once emails were loaded
    purged: int = 0  # how many of the erasure list's shoppers have been removed
    backfilling: tuple[date, date] | None = None  # a range that was read again, until it is published

    # The record of the newest night. No process spans its steps, so each leaves here what the next must use.
    day: date | None = None  # the newest day run; histories end with it
    sessionized: list[str] = []  # the event parts that the histories have taken in
    waiting: list[str] = []  # the files ingested since then, which belong to the next night
    filled_with: str | None = None  # the bundle and settings behind the fills
    filled_version: str | None = None  # that bundle, which the lists must come from too
    listed_from: list[str] | None = None  # the `enriched_index` parts that the lists were made from
    listed_day: date | None = None
    listed_version: str | None = None  # None: the lists are trending items

    def tonights_deliveries(self) -> list[Delivery]:
        waiting = set(self.waiting)
        return [delivery for delivery in self.deliveries if delivery.file_id not in waiting]

    def add(self, part: Path) -> None:
        self.parts.setdefault(part.parent.name, []).append(part.name)

    def replace(self, part: Path) -> None:
        self.parts[part.parent.name] = [part.name]

    def swap(self, old: list[Path], new: Path) -> None:
        """Let `new` stand for the `old` parts, also in the night's record if that names them all."""
        table, names = new.parent.name, {part.name for part in old}
        recorded = {"events": self.sessionized, "enriched_index": self.listed_from}.get(table)
        for named in (self.parts.setdefault(table, []), [] if recorded is None else recorded):
            others = [name for name in named if name not in names]
            named[:] = [*others, new.name] if names <= set(named) else others


@dataclass(frozen=True)
class Lake:
    root: Path
    timezone: str

    def state(self) -> State:
        state = State.load(self.root / "commit.json")
        if not any(file.status == "loaded" and not file.is_catalog for file in state.deliveries):
            state.timezone = self.timezone
        return state

    @contextmanager
    def commit(self) -> Iterator[State]:
        """Change the state, then delete the parts that it does not name. Hold the home's lock."""
        state = self.state()
        before = self._named(state)
        yield state
        for part in self._named(state) - before:  # or a power cut could leave the record naming lost files
            sync(*part.glob("*.parquet"), part, part.parent)
        state.save(self.root / "commit.json")
        self.sweep()

    def sweep(self) -> None:
        """Delete the parts that are not live. Hold the home's lock, and have no part in the making."""
        for part in set(self.root.glob("*/*/")) - self._named(self.state()):
            shutil.rmtree(part)

    def new_part(self, table: str) -> Path:
        part = self.root / table / uuid.uuid4().hex
        part.mkdir(parents=True)
        return part

    def write_part(self, table: str, rows: pa.Table) -> Path:
        return self.write_batches(table, rows.select(SCHEMAS[table].names).cast(SCHEMAS[table]).to_batches())

    def write_batches(self, table: str, batches: Iterable[pa.RecordBatch]) -> Path:
        part = self.new_part(table)
        options = {"format": "parquet", "min_rows_per_group": 100_000, "preserve_order": True}
        ds.write_dataset(batches, part, schema=SCHEMAS[table], **options)
        return part

    def merge(self, state: State, parts: list[Path], keep: pc.Expression | None = None) -> Path:
        """Replace some parts of a table by one that has their rows, or those to `keep`."""
        table = parts[0].parent.name
        merged = self.write_batches(table, self.dataset(table, parts).to_batches(filter=keep))
        state.swap(parts, merged)
        return merged

    def parts(self, table: str) -> list[Path]:
        return [
            self.root / table / name for name in Parts.load(self.root / "commit.json").parts.get(table, [])
        ]

    def parts_with(self, table: str, where: pc.Expression) -> list[Path]:
        return [part for part in self.parts(table) if self.dataset(table, [part]).count_rows(filter=where)]

    def dataset(self, table: str, parts: list[Path] | None = None) -> ds.Dataset:
        """The table's live parts, or the given ones."""
        parts = self.parts(table) if parts is None else parts
        files = [str(file) for part in parts for file in sorted(part.glob("*.parquet"))]
        return ds.dataset(files, SCHEMAS[table], format="parquet")

    def _named(self, state: State) -> set[Path]:
        return {self.root / table / name for table, names in state.parts.items() for name in names}


def size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
