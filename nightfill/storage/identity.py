"""A home's own id, which survives a move or a restore, so that a database can tell homes apart."""

import uuid
from typing import ClassVar

from nightfill.storage.record import Record
from nightfill.storage.store import Store


class Identity(Record):
    NAME: ClassVar[str] = "identity.json"

    home_id: str | None = None


def home_id(store: Store) -> str:
    """Hold the home's lock."""
    identity = Identity.load(store)
    if not identity.home_id:
        identity.home_id = uuid.uuid4().hex
        identity.save(store)
    return identity.home_id
