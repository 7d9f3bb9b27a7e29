from datetime import date, datetime
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

ROW_COUNTS = ("rows_read", "kept", "duplicate", "filtered", "rejected")


class Signature(NamedTuple):
    """While it stays the same, a file is not opened again."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, (text or "0:0:0").split(":")))

    def __str__(self) -> str:
        return ":".join(map(str, self))


class Delivery(BaseModel):
    """One version of one file, and where each of its rows went."""

    file_id: str
    path: str  # relative to the home, if inside it
    status: Literal["loaded", "failed", "retracted"]
    error: str | None = None
    rows_read: int = 0
    kept: int = 0
    duplicate: int = 0
    filtered: int = 0
    rejected: int = 0
    filtered_by_reason: dict[str, int] = {}
    first_day: date | None = None
    last_day: date | None = None
    ingested_at: datetime
    is_catalog: bool = False
    batch: int = 0  # files ingested together share it
    night: date | None = None  # of a catalog: the first that took it in
    digest: str = ""  # of the content
    signature: str = ""
    path_values: dict[str, str] = {}  # columns that stand in its path, such as event=view/
    lacks: tuple[str, int] | None = None  # the previous version's file_id, and how many of its events
    grew: bool = False  # the file changed while it was read
    layout: str = ""  # the fingerprint of its layout, when it was last read or a backfill found it gone
    identity: str = ""  # the same, of the options that decide ids and instants

    @property
    def is_loaded_log(self) -> bool:
        return self.status == "loaded" and not self.is_catalog
