"""A shop's events as arrays: one entry per shopper, day and item, in each shopper's time order."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nightfill.models.arrays import Bools, Ints, changes, hash_texts, offsets, scatter
from nightfill.models.catalog import Catalog

KINDS = ("view", "cart", "purchase")
PURCHASE = KINDS.index("purchase")
COLUMNS = ["user_id", "item_id", "event", "occurred_at", "day"]
EPOCH = date(1970, 1, 1)

ENOUGH_PURCHASES, ENOUGH_PURCHASE_SHARE = 500, 0.25
MIN_REBUY_SHARE = 0.005


def to_date(day: int) -> date:
    return EPOCH + timedelta(days=int(day))


def to_day(day: date) -> int:
    return (day - EPOCH).days


@dataclass(frozen=True)
class Log:
    catalog: Catalog
    user_ids: pa.Array
    user_hash: Ints
    user: Ints
    item: Ints
    day: Ints
    kind: Ints  # the strongest kind of that shopper, day and item
    predicts_purchases: bool  # false when purchases are too few to learn from: every kind is then a target
    share: float = 1.0  # of the shop's shoppers

    @classmethod
    def from_events(cls, events: pa.Table, catalog: Catalog) -> Self:
        """The same log for the same events, whatever their order and however often each is repeated."""
        user_ids = pc.unique(events["user_id"]).sort()
        user_hash = hash_texts(user_ids.to_pylist())
        numbered = {
            "user": pc.index_in(events["user_id"], user_ids),
            "day": events["day"].cast(pa.int32()),
            "item": pc.index_in(events["item_id"], catalog.ids),
            "kind": pc.index_in(events["event"], pa.array(KINDS)),
            "at": events["occurred_at"].cast(pa.int64()),
        }
        entries = (
            pa.table(numbered).group_by(["user", "day", "item"]).aggregate([("kind", "max"), ("at", "min")])
        )
        user, day, item, kind, at = (
            entries[c].to_numpy() for c in ("user", "day", "item", "kind_max", "at_min")
        )
        ties = scatter(user_hash[user], catalog.hashes[item])
        order = np.lexsort((item, ties, at, day, user))
        enough = np.count_nonzero(kind == PURCHASE) >= min(
            ENOUGH_PURCHASES, ENOUGH_PURCHASE_SHARE * len(kind)
        )
        return cls(
            catalog, user_ids, user_hash, user[order], item[order], day[order], kind[order], bool(enough)
        )

    def others(self, events: pa.Table) -> Self:
        """The log of some shoppers of the same shop, whether this one has them or not."""
        return replace(self.from_events(events, self.catalog), predicts_purchases=self.predicts_purchases)

    def numbers(self, user_ids: pa.Array) -> Ints:
        """Of those shoppers in this log, or -1."""
        if not len(self.user_ids):
            return np.full(len(user_ids), -1)
        places = np.minimum(
            pc.search_sorted(self.user_ids, user_ids).to_numpy().astype(int), len(self.user_ids) - 1
        )
        return np.where(pc.equal(self.user_ids.take(places), user_ids), places, -1)

    def __len__(self) -> int:
        return len(self.item)

    def where(self, keep: Bools | Ints) -> Self:
        """Those entries alone. Shoppers and items keep their numbers."""
        return replace(
            self, user=self.user[keep], item=self.item[keep], day=self.day[keep], kind=self.kind[keep]
        )

    def before(self, day: int) -> Self:
        return self.where(self.day < day)

    @cached_property
    def last_day(self) -> int:
        return int(self.day.max(initial=0))

    @cached_property
    def start(self) -> Ints:
        """Shopper u has the entries start[u]:start[u + 1]."""
        return offsets(np.bincount(self.user, minlength=len(self.user_ids)))

    @cached_property
    def opens_session(self) -> Bools:
        return changes(self.user, self.day)

    @cached_property
    def session(self) -> Ints:
        return np.cumsum(self.opens_session, dtype=np.int32) - 1

    @cached_property
    def session_start(self) -> Ints:
        return np.append(np.flatnonzero(self.opens_session), len(self))

    @cached_property
    def target(self) -> Bools:
        return self.kind >= (PURCHASE if self.predicts_purchases else 0)

    @cached_property
    def taken(self) -> sparse.csr_array:
        """[shoppers, items]: true where an entry is a target."""
        cells = (self.user[self.target], self.item[self.target])
        return sparse.csr_array(
            (np.ones(len(cells[0]), bool), cells), (len(self.user_ids), len(self.catalog))
        )

    @cached_property
    def seen(self) -> Bools:
        return np.bincount(self.item, minlength=len(self.catalog)) > 0

    @cached_property
    def candidates(self) -> Bools:
        return (self.seen | self.catalog.in_catalog) & self.catalog.suggestible

    @cached_property
    def has_rebuying(self) -> bool:
        """Whether enough shoppers take an item again. Each counts once, so that no bot decides it."""
        taken = self.target & self.catalog.suggestible[self.item]
        pairs = np.sort(self.user[taken].astype(np.int64) * len(self.catalog) + self.item[taken])
        rebuyers = np.unique(pairs[~changes(pairs)] // max(len(self.catalog), 1))
        returning = np.count_nonzero(np.bincount(self.user[self.opens_session]) > 1)
        return bool(len(rebuyers) > MIN_REBUY_SHARE * returning)
