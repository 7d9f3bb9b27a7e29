"""A lake table that is rewritten shopper by shopper, so that a night costs what changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from nightfill.storage.lake import MAX_PARTS, Lake, State
from nightfill.storage.schemas import SCHEMAS

CURRENT_SHARE = 0.75


@dataclass(frozen=True)
class ShopperTable:
    lake: Lake
    name: str

    def index(self) -> pa.Table:
        return self.lake.dataset(f"{self.name}_index").to_table()

    def batches(
        self,
        shoppers: pa.Array | None = None,
        columns: list[str] | None = None,
        where: pc.Expression | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """The current rows of the given shoppers, or of all, in no set order."""
        index = self.index()
        if shoppers is not None:
            index = index.filter(pc.field("user_id").isin(shoppers))
        return self.scan(index, columns, where)

    def read(
        self,
        shoppers: pa.Array | None = None,
        columns: list[str] | None = None,
        where: pc.Expression | None = None,
    ) -> pa.Table:
        schema = SCHEMAS[self.name]
        wanted = pa.schema([schema.field(name) for name in columns or schema.names])
        return pa.Table.from_batches(self.batches(shoppers, columns, where), wanted)

    def replace(self, state: State, part: Path, written: pa.Table, stale: pa.Array) -> None:
        """Forget the `stale` shoppers, then take those in `written` (user_id, basis) from `part`."""
        name = pa.repeat(part.name, len(written))
        fresh = pa.table(
            [written["user_id"], name, name, written["basis"]], SCHEMAS[f"{self.name}_index"].names
        )
        index = pa.concat_tables([self.index().filter(~pc.field("user_id").isin(stale)), fresh])
        if pc.count_distinct(index["part"]).as_py() > MAX_PARTS:
            index = self._merged(index)
        state.replace(self._write_index(state, index))

    def compact(self, state: State) -> None:
        """Drop outdated rows. Every shopper keeps their revision, so nothing is refilled or published."""
        if len(index := self.index()):
            state.swap(self.lake.parts(f"{self.name}_index"), self._write_index(state, self._merged(index)))

    def _write_index(self, state: State, index: pa.Table) -> Path:
        state.parts[self.name] = pc.unique(index["part"]).to_pylist()
        return self.lake.write_part(f"{self.name}_index", index)

    def _merged(self, index: pa.Table) -> pa.Table:
        """Rewrite all parts as one, except the largest while most of its rows are current."""
        stored = {part: self._part(part).count_rows() for part in pc.unique(index["part"]).to_pylist()}
        in_largest = pc.field("part") == max(stored, key=stored.__getitem__)
        current = sum(map(len, self.scan(index.filter(in_largest), ["user_id"])))
        stays = in_largest & pc.scalar(current >= CURRENT_SHARE * max(stored.values()))
        if not len(moved := index.filter(~stays)):
            return index
        merged = self.lake.write_batches(self.name, self.scan(moved))
        moved = moved.set_column(1, "part", pa.repeat(merged.name, len(moved)))
        return pa.concat_tables([index.filter(stays), moved])

    def _part(self, name: str) -> ds.Dataset:
        return self.lake.dataset(self.name, [self.lake.root / self.name / name])

    def scan(
        self, index: pa.Table, columns: list[str] | None = None, where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows that those entries of the index point to."""
        for part in pc.unique(index["part"]).to_pylist():
            user_id, theirs = pc.field("user_id"), index.filter(pc.field("part") == part)["user_id"]
            # The range lets Parquet's statistics skip row groups.
            wanted = (user_id >= pc.min(theirs)) & (user_id <= pc.max(theirs)) & user_id.isin(theirs)
            rows = self._part(part)
            yield from rows.to_batches(columns=columns, filter=wanted if where is None else wanted & where)
