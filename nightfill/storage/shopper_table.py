"""A lake table that is rewritten shopper by shopper, so that a night costs what changed."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.storage.commit import Part
from nightfill.storage.scans import differences
from nightfill.storage.schemas import SCHEMAS, SHOPPER_INDEX
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.transaction import MAX_PARTS, Transaction

CURRENT_SHARE = 0.8  # of the largest part's rows, or a merge takes it in too


@dataclass(frozen=True)
class ShopperTable[L: Snapshot]:
    """Parts keep outdated rows until they are merged. An index says where each shopper's current ones are."""

    lake: L
    name: str

    def index(self) -> pa.Table:
        return self.lake.dataset(f"{self.name}_index").to_table()

    def scan(
        self,
        index: pa.Table | None = None,
        columns: list[str] | None = None,
        where: pc.Expression | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """The rows that those entries of the index point to, or all current rows, in no set order."""
        index = self.index() if index is None else index
        for part in self._parts(index):
            user_id, theirs = pc.field("user_id"), index.filter(pc.field("part") == part.name)["user_id"]
            # The range lets Parquet's statistics skip row groups.
            wanted = (user_id >= pc.min(theirs)) & (user_id <= pc.max(theirs)) & user_id.isin(theirs)
            rows = self.lake.dataset(self.name, [part])
            yield from rows.to_batches(columns=columns, filter=wanted if where is None else wanted & where)

    def read(
        self,
        index: pa.Table | None = None,
        columns: list[str] | None = None,
        where: pc.Expression | None = None,
    ) -> pa.Table:
        schema = SCHEMAS[self.name]
        wanted = pa.schema([schema.field(name) for name in columns or schema.names])
        return pa.Table.from_batches(self.scan(index, columns, where), wanted)

    def outdated(self, sources: pa.Table, method: str = "", full: bool = False) -> tuple[pa.Table, pa.Table]:
        """The entries of `sources` to write, with their new `basis`, and the shoppers to forget.

        The table is to hold what that `method` makes of each shopper in `sources`, another table's index.
        With `full`, every shopper is outdated.
        """
        basis = pc.binary_join_element_wise(sources["revision"], method, " ")
        wanted = sources.drop_columns("basis").append_column("basis", basis)
        held = self.index().select(["user_id", "basis"])
        return (wanted, held) if full else differences(wanted, held)

    def update(self: ShopperTable[Transaction], part: Part, written: pa.Table, stale: pa.Array) -> None:
        """Forget the `stale` shoppers, then take those in `written` (user_id, basis) from `part`."""
        name = pa.repeat(part.name, len(written))
        fresh = pa.table([written["user_id"], name, name, written["basis"]], SHOPPER_INDEX)
        self._save(pa.concat_tables([self.index().filter(~pc.field("user_id").isin(stale)), fresh]))
        if len(self.lake.parts(self.name)) > MAX_PARTS:
            self.compact()

    def compact(self: ShopperTable[Transaction]) -> None:
        """Drop outdated rows. Every shopper keeps their revision, so nothing is refilled or published."""
        if not len(index := self.index()):
            return
        stored = {part.name: self.lake.dataset(self.name, [part]).count_rows() for part in self._parts(index)}
        in_largest = pc.field("part") == max(stored, key=stored.__getitem__)
        current = sum(map(len, self.scan(index.filter(in_largest), ["user_id"])))
        stays = in_largest & pc.scalar(current >= CURRENT_SHARE * max(stored.values()))
        if len(moved := index.filter(~stays)):
            merged = self.lake.append(self.name, self.scan(moved))
            moved = moved.set_column(1, "part", pa.repeat(merged.name, len(moved)))
            self._save(pa.concat_tables([index.filter(stays), moved]))

    def delete(self: ShopperTable[Transaction], theirs: pc.Expression) -> None:
        """Their outdated rows too. The other shoppers keep their revisions."""
        index, moves = self.index(), self.lake.delete(self.name, theirs)
        if moves or len(index.filter(theirs)):
            parts = pa.array([moves.get(part, part) for part in index["part"].to_pylist()], pa.string())
            self._save(index.set_column(1, "part", parts).filter(~theirs))

    def _save(self: ShopperTable[Transaction], index: pa.Table) -> None:
        self.lake.commit.parts[self.name] = self._parts(index)
        self.lake.replace(f"{self.name}_index", index)

    def _parts(self, index: pa.Table) -> list[Part]:
        named = set(pc.unique(index["part"]).to_pylist())
        return [part for part in self.lake.parts(self.name) if part.name in named]


def shoppers_with(lake: Snapshot, events: int) -> int:
    """How many have that many events between them, on average."""
    shoppers: int = lake.dataset("histories_index").count_rows()
    return 1 + events * shoppers // max(1, int(lake.dataset("events").count_rows()))


def shards(index: pa.Table, size: int) -> list[pa.Table]:
    """Ranges of ids, each of which can skip most of every file."""
    index = index.sort_by("user_id")
    return [index.slice(done, size) for done in range(0, len(index), size)]
