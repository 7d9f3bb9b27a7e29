"""A shop's events as arrays: one entry per shopper, day and item, in each shopper's time order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nightfill.models.data.arrays import Bools, Floats, Ints, changes, hash_texts, offsets
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.ledger import ABSENT, FOREVER, Entries, Ledger

KINDS = ("view", "cart", "purchase")
PURCHASE = KINDS.index("purchase")
HISTORY_COLUMNS = ["user_id", "item_id", "event", "day", "position"]
LEDGER_COLUMNS = ["known_from", "undone_on"]  # days, or null
REVERSALS = ("return", "cancel")
EPOCH = date(1970, 1, 1)

ENOUGH_PURCHASES, ENOUGH_PURCHASE_SHARE = 500, 0.25
MIN_REBUY_SHARE = 0.005


def to_date(day: int) -> date:
    return EPOCH + timedelta(days=int(day))


def to_day(day: date) -> int:
    return (day - EPOCH).days


@dataclass(frozen=True)
class Interactions:
    """`user`, `item`, `day`, `kind` and `price` are [entries], sorted by shopper and then time.

    A shopper's number is their place in `user_ids`, and a day counts from 1970. A session is a shopper's day.
    """

    catalog: Catalog
    user_ids: pa.Array
    user_hash: Ints
    user: Ints
    item: Ints
    day: Ints
    kind: Ints  # the strongest kind of that shopper, day and item
    price: Floats  # paid for one unit; 0 where none is known
    predicts_purchases: bool  # false when purchases are too few to learn from: every kind is then a target
    share: float = 1.0  # of the shop's shoppers
    ledger: Ledger | None = None
    reversals: Entries | None = None  # what shoppers returned or cancelled, in no order
    recent: "Callable[[Interactions], Interactions] | None" = None  # of a sample: see `for_lists`

    @classmethod
    def from_history(cls, history: pa.Table, catalog: Catalog) -> Self:
        """From rows with the HISTORY_COLUMNS, in any order.

        `price`, LEDGER_COLUMNS and REVERSALS are optional. A column `item` may give the items' numbers.
        """
        user_ids = pc.unique(history["user_id"]).sort()
        numbered = {
            "user": pc.index_in(history["user_id"], user_ids),
            "item": history["item"]
            if "item" in history.column_names
            else pc.index_in(history["item_id"], catalog.ids),
            "day": history["day"].cast(pa.int32()),
            "kind": pc.index_in(history["event"], pa.array(KINDS + REVERSALS)),
            "position": history["position"],
            "price": _paid(history),
        }
        for name, default in zip(LEDGER_COLUMNS, (0, FOREVER), strict=True):
            days = history[name] if name in history.column_names else pa.nulls(len(history))
            numbered[name] = days.cast(pa.int32()).fill_null(default)
        rows = pa.table(numbered).drop_null()
        is_reversal = rows["kind"].to_numpy() > PURCHASE
        reversed_rows = rows.filter(is_reversal)
        reversals = Entries(*(reversed_rows[name].to_numpy() for name in Entries._fields))
        ledger = _ledger(rows.filter(~is_reversal))
        user, item, day, kind, price = ledger.known()
        return cls(
            catalog,
            user_ids,
            hash_texts(user_ids.to_pylist()),
            user,
            item,
            day,
            kind,
            price,
            predicts_purchases=_has_enough_purchases(kind),
            ledger=ledger if len(ledger.entry) else None,
            reversals=reversals if reversed_rows else None,
        )

    def to_table(self) -> pa.Table:
        """One row for each entry, in order."""
        columns = {"user_id": self.user_ids.take(self.user), "item_id": self.catalog.ids.take(self.item)}
        return pa.table(columns | {"day": self.day, "kind": self.kind, "price": self.price})

    @classmethod
    def from_table(cls, table: pa.Table, catalog: Catalog) -> Self:
        """From `to_table`'s rows. The shoppers may come in any order, but each one's rows in theirs."""
        user_ids = pc.unique(table["user_id"]).sort()
        numbers = pc.index_in(table["user_id"], user_ids), pc.index_in(table["item_id"], catalog.ids)
        rows = pa.table(
            [*numbers, table["day"], table["kind"], table["price"]], list(Entries._fields)
        ).drop_null()
        order = np.argsort(rows["user"].to_numpy(), kind="stable")
        user, item, day, kind, price = (column.to_numpy()[order] for column in rows.columns)
        hashes = hash_texts(user_ids.to_pylist())
        return cls(catalog, user_ids, hashes, user, item, day, kind, price, _has_enough_purchases(kind))

    def others(self, history: pa.Table) -> Self:
        """The interactions of some shoppers of the same shop, whether these have them or not."""
        return replace(self.from_history(history, self.catalog), predicts_purchases=self.predicts_purchases)

    def for_lists(self) -> "Interactions":
        """What this night's lists are counted from: itself or, for a sample, the shop's latest shoppers."""
        return self.recent(self) if self.recent else self

    def numbers(self, user_ids: pa.Array) -> Ints:
        """Of those shoppers in this log, or -1."""
        if not len(self.user_ids):
            return np.full(len(user_ids), -1)
        places = pc.search_sorted(self.user_ids, user_ids).to_numpy().astype(int)
        places = places.clip(max=len(self.user_ids) - 1)
        return np.where(pc.equal(self.user_ids.take(places), user_ids), places, -1)

    def __len__(self) -> int:
        return len(self.item)

    def where(self, keep: Bools | Ints) -> Self:
        """Those entries alone, with nothing that tells of others. Shoppers and items keep their numbers."""
        kept = {name: getattr(self, name)[keep] for name in Entries._fields}
        return replace(self, ledger=None, recent=None, **kept)

    def before(self, day: int) -> Self:
        """What was known when that day's lists were made: the earlier entries, and that night's stock."""
        return replace(self.through(day - 1), catalog=self.catalog.as_of(day - 1))

    def through(self, night: int) -> Self:
        """The entries that counted in the night of that day, when no later return or login was known."""
        if ledger := self.ledger and self.ledger.as_of(night):
            past = replace(self, ledger=ledger, **ledger.known()._asdict())
        else:
            past = self.where(self.day <= night)
        known = self.reversals and self.reversals.where(self.reversals.day <= night)
        return replace(past, reversals=known, recent=self.recent)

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
        shape = len(self.user_ids), len(self.catalog)
        return sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape)

    @cached_property
    def given_up(self) -> Ints:
        """`user * len(catalog) + item` for each item that a shopper returned or cancelled in full."""
        if not self.reversals:
            return np.zeros(0, np.int64)
        bought, items = self.kind == PURCHASE, np.int64(len(self.catalog))
        pairs = np.unique(self.reversals.user * items + self.reversals.item)
        return np.asarray(pairs[~np.isin(pairs, self.user[bought] * items + self.item[bought])])

    @cached_property
    def seen(self) -> Bools:
        return np.bincount(self.item, minlength=len(self.catalog)) > 0

    @cached_property
    def has_rebuying(self) -> bool:
        """Whether enough shoppers take an item again. Each counts once, so that no bot decides it."""
        taken = self.target & self.catalog.suggestible[self.item]
        pairs = np.sort(self.user[taken].astype(np.int64) * len(self.catalog) + self.item[taken])
        rebuyers = np.unique(pairs[~changes(pairs)] // max(len(self.catalog), 1))
        returning = np.count_nonzero(np.bincount(self.user[self.opens_session]) > 1)
        return bool(len(rebuyers) > MIN_REBUY_SHARE * returning)


def _has_enough_purchases(kinds: Ints) -> bool:
    return bool(np.sum(kinds == PURCHASE) >= min(ENOUGH_PURCHASES, ENOUGH_PURCHASE_SHARE * len(kinds)))


def _paid(history: pa.Table) -> Floats:
    if "price" not in history.column_names:
        return np.zeros(len(history), np.float32)
    price = history["price"].cast(pa.float32(), safe=False).to_numpy()
    is_purchase = pc.equal(history["event"], "purchase").to_numpy()
    return np.where(is_purchase & np.isfinite(price) & (price > 0), price, np.float32(0))


def _ledger(rows: pa.Table) -> Ledger:
    """An entry has the strongest kind, and the first position, of its shopper's rows of that item and day."""
    keys = ["user", "item", "day"]
    is_changed = pc.or_(pc.greater(rows["known_from"], 0), pc.less(rows["undone_on"], FOREVER))
    rows = rows.append_column("lasting", pc.if_else(is_changed, pa.scalar(ABSENT, "int32"), rows["kind"]))
    entries = rows.group_by(keys).aggregate([("lasting", "max"), ("position", "min"), ("price", "max")])
    entries = entries.take(np.lexsort((entries["position_min"].to_numpy(), entries["user"].to_numpy())))
    numbered = entries.select(keys).append_column("entry", pa.arange(0, len(entries)))
    changed = rows.filter(is_changed)
    # Even an empty join would cost a request to the API more than a millisecond.
    changed = (
        numbered.join(changed, keys, join_type="inner")
        if changed
        else changed.append_column("entry", changed["item"])
    )
    return Ledger(
        Entries(*(entries[name].to_numpy() for name in (*keys, "lasting_max", "price_max"))),
        *(changed[name].to_numpy() for name in ("entry", "kind", *LEDGER_COLUMNS)),
    )
