"""Remove shoppers from the home and the tables, and keep them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.database.writer import writing
from nightfill.errors import NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.intake.facts import recorded_facts
from nightfill.jobs.intake.inbox import inbox_files
from nightfill.jobs.nightly.publish import publish_deliveries
from nightfill.jobs.steps import step
from nightfill.jobs.upkeep.forgetting import DEADLINE
from nightfill.jobs.upkeep.purge import SHOPPER, purge
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.progress import track
from nightfill.storage.erasures import REASON, Erased, Erasures
from nightfill.storage.holdings import Holdings
from nightfill.storage.pseudonyms import pseudonym_key, resolve_users
from nightfill.storage.runs import TRAINING_LOCK
from nightfill.storage.scans import distinct
from nightfill.storage.snapshot import Snapshot


@dataclass(frozen=True)
class Erasure:
    shoppers: Erased
    found: list[bool]  # for each shopper asked for, whether the lake had rows of theirs
    delivered_in: set[str]  # the files that those rows came from
    out_of_models_by: date | None  # None: no bundle can have seen them


@step
def erase(home: Home, users: list[str]) -> Erasure:
    """By any of their ids, or by email. Once the list is written, any next run finishes the job."""
    user_ids = resolve_users(home, users)
    if not user_ids or not all(user_ids):
        raise Refused("No shopper was given, or an id is blank. Give ids or emails.")
    lake = home.lake.snapshot()
    user_ids = _logged_in_as(lake, user_ids)
    (found, file_ids), logins = _their_rows(lake, user_ids), _logins(lake, user_ids)
    erasures = Erasures.load(home.store)
    shoppers = erasures.add(home.store, user_ids, logins, literal=home.settings.input.ids == "literal")
    purge(home)
    lake = home.lake.snapshot()
    try:
        with writing(home) as database:
            database.erase([*user_ids, *logins])
            if database.published_day() and lake.commit.night:
                publish_deliveries(database, lake)
    except NightfillError as error:
        raise NightfillError(
            f"Erased from the home, but not yet from the tables. {error} Then erase again, or run a night."
        ) from None
    return Erasure(
        shoppers,
        [user_id in found for user_id in user_ids],
        {delivery.path for delivery in lake.deliveries if delivery.file_id in file_ids},
        _out_of_models_by(home, erasures, shoppers.hashes),
    )


def raw_files(home: Home, erasure: Erasure) -> dict[str, str]:
    """The user's own files that hold the shoppers, or may, each with a remark. It needs no lock.

    The inbox is read through, because the lake keeps nothing of filtered rows or of files not loaded.
    """
    options = ReadOptions(
        home.settings.shop.timezone,
        home.today(),
        pseudonym_key(home),
        erasure.shoppers,
        recorded_facts(home.lake.snapshot()),
    )
    remarks = dict.fromkeys(erasure.delivered_in, "held them when it was delivered; check any copy of it")
    for file in track([file for file in inbox_files(home) if not file.is_catalog], "Searching the inbox"):
        reader = FileReader(file.location, file.layout, options)
        unreadable = sum(rejected["user_id"].null_count for _, rejected in reader.batches() if rejected)
        if rows := reader.filtered[REASON]:
            remarks[file.path] = f"holds {rows:,} row(s) of theirs"
        elif not reader.complete:
            remarks[file.path] = "cannot be read, so it may hold them"
        elif unreadable:
            remarks.setdefault(file.path, f"has {unreadable:,} broken row(s) that may be theirs")
    return dict(sorted(remarks.items()))


def _logged_in_as(lake: Snapshot, given: list[str]) -> list[str]:
    """A guest id stands for the shopper who has logged in under it."""
    events = lake.dataset("events").filter(pc.field("user_id").is_valid())
    shoppers = set(distinct(events.to_batches(["user_id"], pc.field("user_id").isin(given))).to_pylist())
    links = events.to_table(["anonymous_id", "user_id"], pc.field("anonymous_id").isin(given))
    logins = _by_device(links, "user_id")
    users = [[each] if each in shoppers else logins.get(each, [each]) for each in given]
    for place, sharing in enumerate(users, 1):
        if len(sharing) > 1:
            raise Refused(
                f"Id number {place} is a device of {len(sharing)} shoppers. Give a user_id from `aliases`."
            )
    return [user for [user] in users]


def _logins(lake: Snapshot, user_ids: list[str]) -> dict[str, list[datetime]]:
    """By device. They go on claiming their guest rows, which must not pass to the device's next login."""
    theirs = pc.field("user_id").isin(user_ids) & pc.field("anonymous_id").is_valid()
    rows = lake.dataset("events").to_table(["anonymous_id", "occurred_at"], theirs)
    return _by_device(rows, "occurred_at")


def _by_device(rows: pa.Table, column: str) -> dict[str, list[Any]]:
    devices, values = rows.group_by("anonymous_id").aggregate([(column, "distinct")]).to_pydict().values()
    return dict(zip(devices, values, strict=True))


def _their_rows(lake: Snapshot, user_ids: list[str]) -> tuple[set[str], set[str]]:
    """Which of the shoppers have any, and the deliveries that hold them."""
    events = lake.dataset("events").to_table(
        {"shopper": SHOPPER, "number": pc.field("number")}, SHOPPER.isin(user_ids)
    )
    rejected = (
        lake.dataset("rejected")
        .to_table(["user_id", "file_id"], pc.field("user_id").isin(user_ids))
        .to_pydict()
    )
    holders = Holdings.of(lake, "events").count(np.sort(events["number"].to_numpy()))
    return {*events["shopper"].to_pylist(), *rejected["user_id"]}, {*holders, *rejected["file_id"]}


def _out_of_models_by(home: Home, erasures: Erasures, hashes: Iterable[str]) -> date | None:
    erased_at = max(erasures.erased_at[each] for each in hashes)
    bundles = [*home.registry.load().bundles.values(), *home.cart_registry.load().bundles.values()]
    if home.store.is_locked(TRAINING_LOCK) or any(training.line_began_at < erased_at for training in bundles):
        return (erased_at + DEADLINE).astimezone(ZoneInfo(home.settings.shop.timezone)).date()
    return None
