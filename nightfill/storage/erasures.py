"""The shoppers who must stay out of a home, known only by keyed hashes of their ids."""

import hmac
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar, Self

import pyarrow as pa

from nightfill.storage.pseudonyms import fingerprint, secret_key
from nightfill.storage.record import Record
from nightfill.storage.store import Store

REASON = "erased shopper"  # under which their rows are counted as filtered


type Login = tuple[str, datetime]  # the device, and when


def logins_in(rows: pa.Table) -> set[Login]:
    return set(
        zip(*rows.select(["anonymous_id", "occurred_at"]).drop_null().to_pydict().values(), strict=True)
    )


@dataclass(frozen=True)
class Erased:
    """Recognises erased shoppers' ids."""

    key: bytes = field(default=b"", repr=False)
    hashes: frozenset[str] = frozenset()
    devices: frozenset[str] = frozenset()  # those that may have been a device's, whoever is logged in on it

    @classmethod
    def of(cls, user_ids: Iterable[str], key: bytes) -> Self:
        return cls(key, frozenset(_hash(user_id, key) for user_id in user_ids))

    def __contains__(self, user_id: str) -> bool:
        return _hash(user_id, self.key) in self.hashes

    def among(self, user_ids: pa.Array) -> pa.Array:
        distinct = user_ids.unique().drop_null().to_pylist() if self.hashes else []
        return pa.array([user for user in distinct if user in self], pa.string())

    def as_devices(self) -> Self:
        return replace(self, hashes=self.devices)


class Erasures(Record):
    NAME: ClassVar[str] = "erasures.json"

    key: str | None = None  # the fingerprint of the key behind the hashes
    erased_at: dict[str, datetime] = {}  # by hash
    literal: list[str] = []  # hashes erased while logins were not followed, which may be devices'
    logins: dict[str, list[datetime]] = {}  # by a device's hash: when an erased shopper was logged in on it

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored | {"literal": list(stored["erased_at"])}

    def shoppers(self, store: Store) -> Erased:
        if not self.erased_at:
            return Erased()
        return Erased(secret_key(store, self.key), frozenset(self.erased_at), frozenset(self.literal))

    def devices(self, store: Store) -> Erased:
        """Those that an erased shopper was logged in on. Others may use them too."""
        return Erased(secret_key(store, self.key), frozenset(self.logins)) if self.logins else Erased()

    def logins_on(self, store: Store, devices: pa.Array) -> set[Login]:
        used = self.devices(store)
        return {
            (each, at)
            for each in used.among(devices).to_pylist()
            for at in self.logins[_hash(each, used.key)]
        }

    def add_logins(self, store: Store, logins: Iterable[Login]) -> None:
        key = secret_key(store, self.key)
        for device, theirs in groupby(sorted(logins), itemgetter(0)):
            hashed = _hash(device, key)
            self.logins[hashed] = sorted({*self.logins.get(hashed, []), *(at for _, at in theirs)})

    def add(self, store: Store, user_ids: Iterable[str], literal: bool = False) -> Erased:
        """Hold the home's lock. A shopper who is erased again keeps their first date."""
        added = Erased.of(user_ids, secret_key(store, self.key))
        self.key = fingerprint(added.key)
        self.erased_at = dict.fromkeys(sorted(added.hashes), datetime.now(UTC)) | self.erased_at
        self.literal = sorted({*self.literal, *(added.hashes if literal else ())})
        self.save(store)
        return added

    def first_after(self, moment: datetime) -> datetime | None:
        return min((erased for erased in self.erased_at.values() if erased > moment), default=None)


def _hash(user_id: str, key: bytes) -> str:
    # The prefix keeps an email's hash apart from its pseudonym, which is made with the same key.
    return hmac.digest(key, b"erased " + user_id.encode(errors="surrogateescape"), "sha256").hex()
