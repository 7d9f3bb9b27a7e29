"""What is measured of a night once it is published, so that `status` need not read the lake."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.monitoring.volumes import Volume, volumes
from nightfill.storage.record import Record

FILE = "vitals.json"


class Vitals(Record):
    day: date | None = None
    published_at: datetime | None = None
    model_version: str | None = None
    volumes: list[Volume] = []
    unknown_item_share: float | None = None

    @classmethod
    def of(cls, home: Home) -> Self:
        return cls.load(home.root / FILE)


def record_vitals(home: Home) -> None:
    """Hold the home's lock, and call once the lake's night is in Postgres."""
    state = home.lake.state()
    recent = volumes(home, state.day) if state.day else []
    Vitals(
        day=state.day,
        published_at=datetime.now(UTC),
        model_version=state.listed_version,
        volumes=recent,
        unknown_item_share=_unknown_item_share(home, recent, state.listed_version),
    ).save(home.root / FILE)


def _unknown_item_share(home: Home, recent: list[Volume], version: str | None) -> float | None:
    """Of the events on the last day that has any: those on items that the bundle was not trained on."""
    days = [volume.day for volume in recent if volume.events]
    if days and version:
        with suppress(OSError, ValueError):  # a damaged bundle is for the next night to report
            known = json.loads((home.registry.folder(version) / "vocabulary.json").read_bytes())
            that_day = pc.field("first_copy") & (pc.field("day") == days[-1])
            items = home.lake.dataset("events").to_table(["item_id"], that_day)["item_id"]
            return 1 - float(pc.mean(pc.is_in(items, pa.array(known, pa.string()))).as_py())
    return None
