"""A home's own id, which survives a move or a restore, so that a database can tell homes apart."""

import uuid
from pathlib import Path

from pydantic import Field

from nightfill.storage.record import Record


class Identity(Record):
    home_id: str = Field(default_factory=lambda: uuid.uuid4().hex)


def home_id(root: Path) -> str:
    """Hold the home's lock."""
    path = root / "identity.json"
    if not path.exists():
        Identity().save(path)
    return Identity.load(path).home_id
