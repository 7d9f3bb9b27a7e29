"""Small JSON records. Each has a checksum and a spare copy, so that damage shows and can be undone."""

import json
import time
import zlib
from contextlib import suppress
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from nightfill.errors import Damaged, NightfillError
from nightfill.storage.store import Store

FORMAT = 2
SPARES = "spares"


class Record(BaseModel):
    NAME: ClassVar[str]

    @classmethod
    def load(cls, store: Store, name: str | None = None) -> Self:
        """The stored record, or an empty one if there has never been any."""
        name = name or cls.NAME
        spare = store.read(f"{SPARES}/{name}")  # first, since it is written last
        content = store.read(name)
        if content is None and spare is None:
            return cls()
        if content is None:
            raise Damaged(store.path(name), "is missing")
        try:
            stored = _opened(content, store.path(name))
            record = cls.model_validate(cls.from_format_1(stored) if stored["format"] == 1 else stored)
        except ValueError, KeyError, TypeError, AttributeError:
            raise Damaged(store.path(name), "is cut or changed") from None
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # the next save mends a spare
            if spare and spare != content and _opened(spare, name)["saved_at"] > stored.get("saved_at", 0):
                raise Damaged(store.path(name), "is older than the rest of the home")
        return record

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored

    def save(self, store: Store, name: str | None = None) -> None:
        stored = {"format": FORMAT, "saved_at": time.time(), **self.model_dump(mode="json")}
        content = json.dumps(stored | {"checksum": _checksum(stored)}).encode()
        for copy in (name or self.NAME, f"{SPARES}/{name or self.NAME}"):
            store.write(copy, content)


def restore(store: Store, name: str, copy: str) -> bool:
    """Put a sound copy in the record's place. Whether it was one."""
    content = store.read(copy) or b""
    try:
        _opened(content, store.path(copy))
    except ValueError, KeyError, TypeError, AttributeError:
        return False
    store.write(name, content)
    store.write(f"{SPARES}/{name}", content)
    return True


def _opened(content: bytes, path: str) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(content)
    if stored["format"] > FORMAT:
        raise NightfillError(f"{path} was written by a newer Nightfill. Upgrade this one.")
    checksum = stored.pop("checksum", None)
    if (checksum is not None or stored["format"] > 1) and checksum != _checksum(stored):
        raise ValueError(path)
    return stored


def _checksum(stored: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(stored).encode())
