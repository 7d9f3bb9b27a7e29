"""A lake table that is rewritten shopper by shopper, so that a night costs what changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from nightfill.storage.lake import Lake, State
from nightfill.storage.schemas import SCHEMAS

MAX_PARTS = 8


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
        return self._scan(index, columns, where)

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
            index = self._merge_small_parts(index)
        state.parts[self.name] = pc.unique(index["part"]).to_pylist()
        state.replace(self.lake.write_part(f"{self.name}_index", index))

    def _merge_small_parts(self, index: pa.Table) -> pa.Table:
        """Rewrite, as one part, all but a part that still holds most shoppers."""
        sizes = index.group_by("part").aggregate([([], "count_all")])
        main = sizes.filter(pc.field("count_all") > len(index) * 0.6)["part"]
        moves = ~pc.field("part").isin(main)
        moved, merged = index.filter(moves), self.lake.new_part(self.name)
        ds.write_dataset(
            self._scan(moved), merged, schema=SCHEMAS[self.name], format="parquet", min_rows_per_group=100_000
        )
        moved = moved.set_column(1, "part", pa.repeat(merged.name, len(moved)))
        return pa.concat_tables([index.filter(~moves), moved])

    def _scan(
        self, index: pa.Table, columns: list[str] | None = None, where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        for part in pc.unique(index["part"]).to_pylist():
            wanted = pc.field("user_id").isin(index.filter(pc.field("part") == part)["user_id"])
            rows = self.lake.dataset(self.name, [self.lake.root / self.name / part])
            yield from rows.to_batches(columns=columns, filter=wanted if where is None else wanted & where)
