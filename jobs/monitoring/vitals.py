"""What is measured of a night once it is published, so that `status` need not read the lake."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import takewhile
from statistics import median_low
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.monitoring.volumes import LEAST_SHARE, Volume, volumes
from nightfill.jobs.products import Products
from nightfill.storage.record import Record
from nightfill.storage.schemas import IS_FILL, IS_FOR_YOU
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot

NIGHTS_REMEMBERED, MOST_LAG = 7, 2


class Vitals(Record):
    NAME: ClassVar[str] = "vitals.json"

    day: date | None = None
    published_at: datetime | None = None
    model_version: str | None = None
    volumes: list[Volume] = []
    delays: dict[date, int] = {}  # how many of its last days each recent night lacked when first published
    unknown_item_share: float | None = None
    output: dict[str, int] = {}  # how many items on sale, fills and list rows
    output_settings: dict[str, str] = {}  # those that bear on each
    shrunk_from: dict[str, int] = {}  # the usual count of each that fell far below it

    def lag(self, day: date) -> int:
        """How many days late the feed usually is, by the nights before. A longer delay is an outage."""
        return median_low(
            [late for night, late in self.delays.items() if night < day and late <= MOST_LAG] or [0]
        )

    @property
    def output_alarm(self) -> str | None:
        falls = ", ".join(
            f"{self.output[name]:,} {name}, down from {usual:,}" for name, usual in self.shrunk_from.items()
        )
        fix = "Check the latest catalog and logs, `nightfill retract` a wrong one, and run the night again."
        return f"The night of {self.day} published only {falls}. {fix}" if falls else None


def record_vitals(home: Home, lake: Snapshot) -> None:
    """Hold the home's lock, and call once the lake's night is in Postgres."""
    night, previous = lake.night, Vitals.load(home.store)
    recent = volumes(home, lake, night.day, previous.lag(night.day))
    delay = len(list(takewhile(lambda volume: volume.is_short, reversed(recent))))
    vitals = Vitals(
        day=night.day,
        published_at=datetime.now(UTC),
        model_version=night.bundle,
        volumes=recent,
        delays=dict(sorted(({night.day: delay} | previous.delays).items())[-NIGHTS_REMEMBERED - 1 :]),
        unknown_item_share=_unknown_item_share(home, lake, recent),
        output=_output(lake),
        output_settings=_output_settings(home),
    )
    vitals.shrunk_from = _shrunk_from(home, lake, vitals, previous)
    vitals.save(home.store)


def reset_usual_output(home: Home) -> None:
    """The next night is compared with what the lake holds now, as after an erasure."""
    vitals = Vitals.load(home.store)
    if vitals.day:
        vitals.output = _output(home.lake.snapshot())
        vitals.output_settings = vitals.output_settings or _output_settings(home)
        vitals.save(home.store)


def _output(lake: Snapshot) -> dict[str, int]:
    return {
        "items on sale": lake.dataset("trending").count_rows(),
        "fills": sum(map(len, ShopperTable(lake, "fills").scan(None, ["fill_rank"], IS_FILL))),
        "list rows": lake.dataset("recommendations").count_rows(filter=IS_FOR_YOU),
    }


def _output_settings(home: Home) -> dict[str, str]:
    settings, barred = home.settings, str(sorted(home.settings.input.unsuggestible()))
    return {
        "items on sale": barred,
        "fills": barred + settings.enrich.model_dump_json(exclude_defaults=True, exclude={"share_elsewhere"}),
        "list rows": barred + settings.recommend.model_dump_json(exclude_defaults=True),
    }


def _shrunk_from(home: Home, lake: Snapshot, now: Vitals, previous: Vitals) -> dict[str, int]:
    """A fall stands until the next day's night shows it to be the new normal. Nothing at all never is."""
    standing = {
        name: n for name, n in previous.shrunk_from.items() if previous.day == now.day or not now.output[name]
    }
    usual = {
        name: count
        for name, count in (previous.output | standing).items()
        if previous.output_settings.get(name) == now.output_settings[name]
    }
    if previous.model_version not in home.registry.load().bundles and not now.model_version:
        usual.pop("fills", None)  # the bundle was deleted, to be rid of an erased shopper
    if not now.output["items on sale"]:  # also on a first night
        usual.setdefault("items on sale", lake.dataset("items").count_rows(filter=pc.field("suggestible")))
    return {name: count for name, count in usual.items() if now.output[name] < LEAST_SHARE * count}


def _unknown_item_share(home: Home, lake: Snapshot, recent: list[Volume]) -> float | None:
    """Of the events on the last day that has any: those on items that the bundle was not trained on."""
    days, version = [volume.day for volume in recent if volume.events], lake.night.bundle
    if days and version:
        with suppress(ValueError):  # a damaged bundle is for the next night to report
            known = json.loads(home.store.read(f"{home.registry.folder}/{version}/vocabulary.json") or b"")
            items = lake.dataset("events").to_table(["item_id"], pc.field("day") == days[-1])
            items = (
                Products(lake.dataset("items").to_table()).of(items)["item_id"].drop_null().combine_chunks()
            )
            return pc.is_in(items, pa.array(known, pa.string())).false_count / len(items) if items else None
    return None
