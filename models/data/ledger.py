"""What later days changed about earlier entries, so that a replayed night does not know it too soon."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints

ABSENT, FOREVER = -1, np.iinfo(np.int32).max


class Entries(NamedTuple):
    user: Ints
    item: Ints
    day: Ints
    kind: Ints
    price: Floats

    def where(self, keep: Bools) -> Self:
        return type(self)(self.user[keep], self.item[keep], self.day[keep], self.kind[keep], self.price[keep])


@dataclass(frozen=True)
class Ledger:
    """Some events count only from a night on (a guest's, from the login), or up to one (the return's)."""

    entries: Entries  # all that ever counted. Their kind is that of their other events, or ABSENT
    entry: Ints  # of each such event
    kind: Ints
    since: Ints
    until: Ints  # the first night on which it no longer counts
    night: int = FOREVER - 1

    def as_of(self, night: int) -> Self:
        return replace(self, night=min(night, self.night))

    def known(self) -> Entries:
        counts, kind = (self.since <= self.night) & (self.night < self.until), self.entries.kind.copy()
        np.maximum.at(kind, self.entry[counts], self.kind[counts])
        stands = (kind != ABSENT) & (self.entries.day <= self.night)
        return self.entries._replace(kind=kind).where(stands)
