"""The places where a model is asked for items. The next session is just the gap that is still open."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.data.arrays import Bools, Ints, spans
from nightfill.models.data.interactions import Interactions


@dataclass(frozen=True)
class Gaps:
    """Each array is [gaps]."""

    user: Ints
    cut: Ints  # the gap lies just before this entry of the log; at least one entry precedes it
    first: Ints  # the days in which the missing purchase may fall
    last: Ints

    @classmethod
    def before_entries(cls, data: Interactions, cut: Ints) -> Self:
        return cls(data.user[cut], cut, data.day[cut - 1], data.day[cut])

    @classmethod
    def between_sessions(cls, data: Interactions, users: Ints) -> Self:
        users = np.unique(users)
        first, stop = np.searchsorted(data.session_start, [data.start[users], data.start[users + 1]])
        return cls.before_entries(data, data.session_start[spans(np.minimum(first + 1, stop), stop)[0]])

    @classmethod
    def still_open(cls, data: Interactions, users: Ints, today: int | None = None) -> Self:
        cut = data.start[users + 1]
        tomorrow = np.maximum(data.day[cut - 1], today or data.last_day) + 1
        return cls(users.astype(np.int32), cut, tomorrow, tomorrow)

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(self.user[rows], self.cut[rows], self.first[rows], self.last[rows])


@dataclass(frozen=True)
class Fills:
    """Inferred items, each placed just before an entry of the log, in the log's order."""

    cut: Ints
    item: Ints

    @classmethod
    def from_table(cls, fills: pa.Table, data: Interactions) -> Self:
        """From user_id, item_id and gap_end. Fills of gaps or items that the log lacks are dropped."""
        named = {
            "user": pc.index_in(fills["user_id"], data.user_ids),
            "last": fills["gap_end"].cast(pa.int32()),
            "item": pc.index_in(fills["item_id"], data.catalog.ids),
        }
        gaps = Gaps.between_sessions(data, np.arange(len(data.user_ids)))
        placed = pa.table(named).drop_null().join(pa.table(vars(gaps)), ["user", "last"], join_type="inner")
        placed = placed.sort_by("cut")
        return cls(placed["cut"].to_numpy(), placed["item"].to_numpy())


NO_FILLS = Fills(np.zeros(0, np.int64), np.zeros(0, np.int32))
