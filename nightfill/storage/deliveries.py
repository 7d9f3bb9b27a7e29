from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel


class Delivery(BaseModel):
    """One version of one file, and where each of its rows went."""

    file_id: str
    path: str
    status: Literal["loaded", "failed", "retracted"]
    error: str | None = None
    rows_read: int = 0
    kept: int = 0
    duplicate: int = 0
    filtered: int = 0
    rejected: int = 0
    filtered_by_reason: dict[str, int] = {}
    last_day: date | None = None
    ingested_at: datetime
