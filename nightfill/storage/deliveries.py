from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel

ROW_COUNTS = ("rows_read", "kept", "duplicate", "filtered", "rejected")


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
    digest: str = ""  # of the content
    signature: str = ""  # size and times: while they stay, the file is not opened again
    layout: str = ""  # the fingerprint of its layout, when it was last read or a backfill found it gone
    identity: str = ""  # the same, of the options that decide ids and instants

    def set_kept(self, kept: int) -> None:
        self.kept, self.duplicate = kept, self.rows_read - self.filtered - self.rejected - kept
