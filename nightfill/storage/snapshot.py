"""Reading the lake as one commit left it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow import fs

from nightfill.errors import Damaged, NightfillError
from nightfill.storage.commit import Commit, Part
from nightfill.storage.deliveries import Delivery
from nightfill.storage.night import Night
from nightfill.storage.schemas import SCHEMAS
from nightfill.storage.store import Store

PARQUET = ds.ParquetFileFormat(page_checksum_verification=True)


@dataclass
class Snapshot:
    """It needs no lock: parts never change, and replaced ones stay for a grace period."""

    store: Store
    commit: Commit

    @property
    def night(self) -> Night:
        if not self.commit.night:
            raise NightfillError("There is no night yet. Run `nightfill sessionize`, or `nightfill nightly`.")
        return self.commit.night

    @cached_property
    def deliveries(self) -> list[Delivery]:
        """Oldest first."""
        if self.commit.format_1:
            return list(map(Delivery.model_validate, self.commit.format_1["deliveries"]))
        self.verify("deliveries")
        return list(map(Delivery.model_validate_json, self.dataset("deliveries").to_table()[0].to_pylist()))

    def parts(self, table: str, where: pc.Expression | None = None) -> list[Part]:
        """All of the table's, or those that have such a row."""
        assert not self.commit.format_1, "only `steps.prepare` may open the tables of an older format"
        parts = self.commit.parts.get(table, [])
        return [
            part for part in parts if where is None or self.dataset(table, [part]).count_rows(filter=where)
        ]

    def files(self, table: str, parts: list[Part] | None = None) -> list[str]:
        parts = self.parts(table) if parts is None else parts
        return [self.store.path(f"{part.folder}/{file}") for part in parts for file in part.files]

    def dataset(self, table: str, parts: list[Part] | None = None) -> ds.Dataset:
        return ds.dataset(self.files(table, parts), SCHEMAS[table], PARQUET, self.store.filesystem)

    def checksums(self, table: str) -> str:
        return str([(seal.size, seal.checksum) for part in self.parts(table) for seal in part.files.values()])

    def size(self) -> int:
        return sum(part.size for parts in self.commit.parts.values() for part in parts)

    def verify(self, *tables: str, thorough: bool = False) -> None:
        for damage in self.damage(*tables or self.commit.parts, thorough=thorough):
            raise damage

    def damage(self, *tables: str, thorough: bool = False) -> Iterator[Damaged]:
        """Unless `thorough`, a file is read only if its time has changed. Its pages have checksums too."""
        parts = [part for table in tables for part in self.parts(table)]
        for (part, file), info in zip(files_of(parts), self.infos(parts), strict=True):
            name, seal = f"{part.folder}/{file}", part.files[file]
            if not info.is_file:
                yield Damaged(info.path, "is missing")
            elif info.size != seal.size:
                yield Damaged(info.path, f"has {info.size:,} bytes, not {seal.size:,}")
            elif thorough or info.mtime_ns != seal.modified_ns:
                found = self.store.checksum(name) if thorough else _checksum(self.store, name, info.mtime_ns)
                if found != seal.checksum:
                    yield Damaged(info.path, "has changed")

    def infos(self, parts: list[Part]) -> Sequence[fs.FileInfo]:
        return self.store.infos([f"{part.folder}/{file}" for part, file in files_of(parts)])


def files_of(parts: list[Part]) -> list[tuple[Part, str]]:
    return [(part, file) for part in parts for file in part.files]


@lru_cache(maxsize=4096)
def _checksum(store: Store, name: str, _modified_ns: int) -> int:
    """Once for all the steps of a night, since in a copied home every file's time has changed."""
    return store.checksum(name)
