"""Changing the lake's tables. Nobody else sees a change until `Lake.transaction` has committed it."""

import uuid
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightfill.storage.commit import Part, Seal
from nightfill.storage.deliveries import Delivery
from nightfill.storage.schemas import SCHEMAS
from nightfill.storage.snapshot import Snapshot, files_of
from nightfill.storage.store import Store

ROWS_PER_GROUP = 100_000
PARQUET_OPTIONS = {"compression": "zstd", "write_page_checksum": True}
MAX_PARTS = 8  # of a table, before a night merges the small ones
SMALL_BYTES = 32 * 2**20  # a larger part is left alone, so a merge costs the same in a lake of any size

type Rows = pa.Table | Iterable[pa.Table | pa.RecordBatch]


class ParquetFile:
    """Gathers rows into row groups of a useful size. Columns that they lack are null."""

    def __init__(self, store: Store, name: str, schema: pa.Schema) -> None:
        self._schema = schema
        self._file = pq.ParquetWriter(store.path(name), schema, store.filesystem, **PARQUET_OPTIONS)
        self._waiting: list[pa.Table] = []
        self._rows = 0

    def add(self, rows: pa.Table | pa.RecordBatch) -> None:
        given = set(rows.column_names)
        columns = [rows[f.name] if f.name in given else pa.nulls(len(rows), f.type) for f in self._schema]
        self._waiting.append(pa.table(columns, self._schema))
        self._rows += len(rows)
        if self._rows >= ROWS_PER_GROUP:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._file.close()

    def _flush(self) -> None:
        if self._rows:
            self._file.write_table(pa.concat_tables(self._waiting), 2 * ROWS_PER_GROUP)
        self._waiting, self._rows = [], 0


@dataclass
class Transaction(Snapshot):
    """It reads its own changes."""

    folder: str  # where new parts go
    is_draft: bool = False  # it will be thrown away

    def new_folder(self, table: str) -> str:
        """For another writer, such as Spark, to fill before it is added."""
        return self.store.make_folder(f"{self.folder}/{table}/{uuid.uuid4().hex}")

    def add(self, table: str, folder: str) -> Part:
        self.commit.parts[table] = [*self.parts(table), part := self._sealed(folder)]
        return part

    def write(self, table: str, rows: Rows) -> Part:
        """A part that is not added to the table, and so ends with the transaction."""
        return self._sealed(self._filled_folder(table, rows))

    def append(self, table: str, rows: Rows) -> Part:
        return self.add(table, self._filled_folder(table, rows))

    def drop(self, table: str, parts: list[Part] | None = None) -> None:
        """Those parts, or all."""
        self.commit.parts[table] = [p for p in self.parts(table) if parts is not None and p not in parts]

    def replace(self, table: str, rows: Rows) -> None:
        old = self.parts(table)
        self.append(table, rows)
        self.drop(table, old)

    def merge(self, table: str, parts: list[Part], keep: pc.Expression | None = None) -> Part:
        """Replace these parts by one that has their rows, or those to `keep`."""
        self.drop(table, parts)
        return self.append(table, self.dataset(table, parts).to_batches(filter=keep))

    def delete(self, table: str, where: pc.Expression) -> dict[str, str]:
        """Returns the new name of each part that had such rows."""
        keep = ~where | where.is_null()
        return {part.name: self.merge(table, [part], keep).name for part in self.parts(table, where)}

    def merge_small_parts(self, *tables: str, tolerated: int = MAX_PARTS) -> None:
        for table in tables:
            small = [part for part in self.parts(table) if part.size < SMALL_BYTES]
            if len(small) > tolerated:
                *rest, largest = sorted(small, key=lambda part: part.size)
                # Copying one that outweighs the others would double the lake for the grace period.
                is_left = len(rest) > 1 and largest.size > sum(part.size for part in rest)
                self.merge(table, [part for part in small if part in rest or not is_left])

    def reseal(self) -> None:
        """Note the times of files that were copied, or every step would read them through to check them."""
        self.verify()
        parts = [part for parts in self.commit.parts.values() for part in parts]
        for (part, file), info in zip(files_of(parts), self.infos(parts), strict=True):
            part.files[file] = part.files[file]._replace(modified_ns=info.mtime_ns)

    def save_deliveries(self, deliveries: list[Delivery]) -> None:
        texts = pa.array([delivery.model_dump_json() for delivery in deliveries], pa.string())
        self.replace("deliveries", pa.table({"delivery": texts}))
        self.deliveries = deliveries

    def _filled_folder(self, table: str, rows: Rows) -> str:
        folder = self.new_folder(table)
        with closing(ParquetFile(self.store, f"{folder}/0.parquet", SCHEMAS[table])) as file:
            for piece in [rows] if isinstance(rows, pa.Table) else rows:
                file.add(piece)
        return folder

    def _sealed(self, folder: str) -> Part:
        found = self.store.list(folder)
        files = {name: info for name, info in found.items() if name.endswith(".parquet")}
        self.store.close_to_others(folder, *found)
        self.store.sync(*files, folder, folder.rpartition("/")[0])  # or a power cut could lose named files
        seals = {
            i.base_name: Seal(i.size, i.mtime_ns, self.store.checksum(name)) for name, i in files.items()
        }
        return Part(folder=folder, files=seals)
