"""The one record that says what the lake holds."""

from datetime import date, datetime
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel

from nightfill.storage.night import Night
from nightfill.storage.record import Record


class Seal(NamedTuple):
    """What a file was like when it was written."""

    size: int
    modified_ns: int
    checksum: int


class Part(BaseModel):
    """Some rows of a table, as a folder of Parquet files that never change."""

    folder: str
    files: dict[str, Seal]

    @property
    def name(self) -> str:
        return self.folder.rpartition("/")[2]

    @property
    def size(self) -> int:
        return sum(seal.size for seal in self.files.values())


class Retired(NamedTuple):
    """When a part was replaced, and the day of the night then."""

    at: datetime
    day: date | None


class Watermark(BaseModel):
    """How far a SQL source has been read."""

    day: date
    basis: str  # a hash of the settings that cut its pieces; under others it is read from the start
    owed: list[date]  # earlier days whose pieces have yet to load


class Commit(Record):
    NAME: ClassVar[str] = "lake/commit.json"

    parts: dict[str, list[Part]] = {}  # by table
    retired: dict[str, Retired] = {}  # by folder
    next_number: int = 0  # for the next new row of a delivered table
    timezone: str | None = None  # in which the days were cut
    email_key: str | None = None  # the fingerprint of the key, once emails were loaded
    literal_ids: bool = False  # the default of input.ids, in a home from before that setting
    facts: dict[str, dict[str, Any]] = {}  # what was inferred about each source
    watermarks: dict[str, Watermark] = {}  # by SQL source
    purged: int = 0  # how many of the erasure list's shoppers have been removed
    backfilling: tuple[date, date] | None = None  # a range that was read again, until it is published
    share_elsewhere: float | None = None  # the setting that the stored fills were made with
    panel_share: float = 1.0  # of the shoppers, in the stored panel
    night: Night | None = None  # the newest
    listed: Night | None = None  # the one that made the stored lists
    format_1: dict[str, Any] | None = None  # the record as that format had it, until a step upgrades the lake

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        kept = {name: stored[name] for name in ("timezone", "email_key", "purged", "backfilling")}
        return kept | {
            "night": stored["day"] and {"day": stored["day"]},
            "literal_ids": True,
            "format_1": stored,
        }

    @property
    def day(self) -> date | None:
        """The newest day run."""
        return self.night.day if self.night else None

    @property
    def folders(self) -> set[str]:
        return {part.folder for parts in self.parts.values() for part in parts}
