"""Which deliveries hold which rows of `events` or `descriptions`.

Such a row is stored once, under a number, however many deliveries bring it. Rows that arrive together get
consecutive numbers, so a delivery's holdings are a few ranges, even if it repeats a shop's whole history.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightfill.storage.schemas import HOLDINGS
from nightfill.storage.snapshot import Snapshot

Numbers = NDArray[np.int64]
NOBODY = -1


class Highest(NamedTuple):
    """The highest rank among the holders of each number."""

    edges: Numbers
    ranks: Numbers  # from each edge to the next. The last two are NOBODY

    def at(self, numbers: Numbers) -> Numbers:
        return self.ranks[np.searchsorted(self.edges, numbers, "right") - 1]


@dataclass(frozen=True)
class Holdings:
    ranges: pa.Table  # file_id holds the numbers first:stop

    @classmethod
    def of(cls, lake: Snapshot, table: str) -> Self:
        return cls(lake.dataset(f"{table}_holdings").to_table())

    @classmethod
    def empty(cls) -> Self:
        return cls(HOLDINGS.empty_table())

    @classmethod
    def from_pairs(cls, file_ids: pa.Array, file: Numbers, number: Numbers) -> Self:
        """From each held number and its delivery's place in `file_ids`. Sorted pairs give few ranges."""
        step = np.diff(number, prepend=-2)
        opens = (step < 0) | (step > 1) | (np.diff(file, prepend=-1) != 0)
        columns = [file_ids.take(file[opens]), number[opens], number[np.roll(opens, -1)] + 1]
        return cls(pa.table(columns, HOLDINGS))

    @property
    def bounds(self) -> tuple[Numbers, Numbers]:
        return self.ranges["first"].to_numpy(), self.ranges["stop"].to_numpy()

    def held_by(self, file_ids: Collection[str]) -> Self:
        return type(self)(self.ranges.filter(pc.field("file_id").isin(pa.array(file_ids, pa.string()))))

    def beyond(self, other: Self) -> Numbers:
        """The sorted numbers that are held here and not there."""
        both = type(self)(pa.concat_tables([self.ranges, other.ranges]))
        edges, ranks = both._highest(np.repeat([0, 1], [len(self.ranges), len(other.ranges)]))
        ours = np.flatnonzero(ranks == 0)
        return spans(edges[ours], edges[ours + 1])

    def highest(self, ranks: Mapping[str, int]) -> Highest:
        """Deliveries with no rank do not count."""
        ranked = self.held_by(list(ranks))
        place = pc.index_in(ranked.ranges["file_id"], pa.array(list(ranks), pa.string())).to_numpy()
        return ranked._highest(np.fromiter(ranks.values(), np.int64)[place])

    def firsts(self, file_ids: list[str]) -> Counter[str]:
        """How many rows each of these deliveries holds that none before it does."""
        edges, rank = self.highest({name: rank for rank, name in enumerate(file_ids[::-1])})
        held = np.flatnonzero(rank != NOBODY)
        counts = np.bincount(rank[held], edges[held + 1] - edges[held], len(file_ids)).astype(int)
        return Counter(dict(zip(file_ids[::-1], counts.tolist(), strict=True)))

    def count(self, numbers: Numbers) -> Counter[str]:
        """How many of these sorted numbers each delivery holds."""
        first, stop = np.searchsorted(numbers, self.bounds)
        sums = (
            self.ranges.append_column("rows", [stop - first]).group_by("file_id").aggregate([("rows", "sum")])
        )
        return +Counter(dict(zip(sums["file_id"].to_pylist(), sums["rows_sum"].to_pylist(), strict=True)))

    def without(self, numbers: Numbers) -> Self:
        """Each range is cut at these sorted numbers."""
        (first, stop), (low, high) = self.bounds, np.searchsorted(numbers, self.bounds)
        source = np.repeat(np.arange(len(first)), high - low + 1)
        cuts = np.concatenate([[-1], numbers, [np.iinfo(np.int64).max]])
        after = spans(low, high + 1)
        first, stop = np.maximum(first[source], cuts[after] + 1), np.minimum(stop[source], cuts[after + 1])
        pieces = pa.table([self.ranges["file_id"].take(source), first, stop], HOLDINGS)
        return type(self)(pieces.filter(pc.field("first") < pc.field("stop")))

    def _highest(self, ranks: Numbers) -> Highest:
        edges = np.unique(self.bounds)
        highest, order = np.full(len(edges) + 1, NOBODY), np.argsort(ranks)
        for first, stop, rank in zip(
            *np.searchsorted(edges, self.bounds)[:, order], ranks[order], strict=True
        ):
            highest[first:stop] = rank
        return Highest(edges, highest)


def spans(first: Numbers, stop: Numbers) -> Numbers:
    """Every number in the ranges first:stop."""
    sizes = stop - first
    return np.asarray(np.arange(sizes.sum()) + np.repeat(stop - np.cumsum(sizes), sizes))
