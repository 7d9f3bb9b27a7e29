"""The shoppers who must stay out of a home, known only by keyed hashes of their ids."""

import hmac
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar, Self

import pyarrow as pa

from nightfill.storage.pseudonyms import fingerprint, secret_key
from nightfill.storage.record import Record
from nightfill.storage.store import Store

REASON = "erased shopper"  # under which their rows are counted as filtered


@dataclass(frozen=True)
class Erased:
    """Recognises erased shoppers' ids."""

    key: bytes = field(default=b"", repr=False)
    hashes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, user_ids: Iterable[str], key: bytes) -> Self:
        return cls(key, frozenset(_hash(user_id, key) for user_id in user_ids))

    def __contains__(self, user_id: str) -> bool:
        return _hash(user_id, self.key) in self.hashes

    def among(self, user_ids: pa.Array) -> pa.Array:
        distinct = user_ids.unique().drop_null().to_pylist() if self.hashes else []
        return pa.array([user for user in distinct if user in self], pa.string())


class Erasures(Record):
    NAME: ClassVar[str] = "erasures.json"

    key: str | None = None  # the fingerprint of the key behind the hashes
    erased_at: dict[str, datetime] = {}  # by hash

    def shoppers(self, store: Store) -> Erased:
        return Erased(secret_key(store, self.key), frozenset(self.erased_at)) if self.erased_at else Erased()

    def add(self, store: Store, user_ids: Iterable[str]) -> Erased:
        """Hold the home's lock. A shopper who is erased again keeps their first date."""
        added = Erased.of(user_ids, secret_key(store, self.key))
        self.key = fingerprint(added.key)
        self.erased_at = dict.fromkeys(sorted(added.hashes), datetime.now(UTC)) | self.erased_at
        self.save(store)
        return added

    def first_after(self, moment: datetime) -> datetime | None:
        return min((erased for erased in self.erased_at.values() if erased > moment), default=None)


def _hash(user_id: str, key: bytes) -> str:
    # The prefix keeps an email's hash apart from its pseudonym, which is made with the same key.
    return hmac.digest(key, b"erased " + user_id.encode(errors="surrogateescape"), "sha256").hex()
