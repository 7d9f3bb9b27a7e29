"""Small JSON records that are replaced whole or not at all."""

import json
import os
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from nightfill.errors import NightfillError


class Record(BaseModel):
    FORMAT: ClassVar[int] = 1

    @classmethod
    def load(cls, path: Path) -> Self:
        """The stored record, or an empty one if there is none yet."""
        if not path.exists():
            return cls()
        stored = json.loads(path.read_bytes())
        if stored["format"] > cls.FORMAT:
            raise NightfillError(f"{path} was written by a newer Nightfill. Upgrade this one.")
        return cls.model_validate(stored)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps({"format": self.FORMAT, **self.model_dump(mode="json")}).encode())


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def sync(*paths: Path) -> None:
    """Wait until these files or folders are on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
