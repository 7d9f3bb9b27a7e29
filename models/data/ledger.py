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
        kind = kinds_in(self.night, self.entries.kind, self.entry, self.kind, self.since, self.until)
        stands = (kind != ABSENT) & (self.entries.day <= self.night)
        return self.entries._replace(kind=kind).where(stands)


def kinds_in(night: int, lasting: Ints, entry: Ints, kind: Ints, since: Ints, until: Ints) -> Ints:
    """Each entry's strongest kind: its `lasting` one, or that of an event which counts in that night."""
    counts, kinds = (since <= night) & (night < until), lasting.copy()
    np.maximum.at(kinds, entry[counts], kind[counts])
    return kinds
