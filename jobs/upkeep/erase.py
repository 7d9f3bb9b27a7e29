"""Remove shoppers from the home and the tables, and keep them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow.compute as pc

from nightfill.database.writer import writing
from nightfill.errors import NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.intake.inbox import inbox_files
from nightfill.jobs.nightly.publish import publish_deliveries
from nightfill.jobs.steps import step
from nightfill.jobs.upkeep.forgetting import DEADLINE
from nightfill.jobs.upkeep.purge import purge
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.progress import track
from nightfill.storage.erasures import REASON, Erased, Erasures
from nightfill.storage.holdings import Holdings
from nightfill.storage.pseudonyms import pseudonym_key, resolve_users
from nightfill.storage.runs import TRAINING_LOCK
from nightfill.storage.snapshot import Snapshot


@dataclass(frozen=True)
class Erasure:
    shoppers: Erased
    found: list[bool]  # for each shopper asked for, whether the lake had rows of theirs
    delivered_in: set[str]  # the files that those rows came from
    out_of_models_by: date | None  # None: no bundle can have seen them


@step
def erase(home: Home, users: list[str]) -> Erasure:
    """Given by id or email. Once the list is written, whichever run comes next finishes the job."""
    user_ids = resolve_users(home, users)
    if not user_ids or not all(user_ids):
        raise Refused("No shopper was given, or an id is blank. Give ids or emails.")
    found, file_ids = _their_rows(home.lake.snapshot(), user_ids)
    erasures = Erasures.load(home.store)
    shoppers = erasures.add(home.store, user_ids)
    purge(home)
    lake = home.lake.snapshot()
    try:
        with writing(home) as database:
            database.erase(user_ids)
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
    options = ReadOptions(home.settings.shop.timezone, home.today(), pseudonym_key(home), erasure.shoppers)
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


def _their_rows(lake: Snapshot, user_ids: list[str]) -> tuple[set[str], set[str]]:
    """Which of the shoppers have any, and the deliveries that hold them."""
    theirs = pc.field("user_id").isin(user_ids)
    events = lake.dataset("events").to_table(["user_id", "number"], theirs)
    rejected = lake.dataset("rejected").to_table(["user_id", "file_id"], theirs).to_pydict()
    holders = Holdings.of(lake, "events").count(np.sort(events["number"].to_numpy()))
    return {*events["user_id"].to_pylist(), *rejected["user_id"]}, {*holders, *rejected["file_id"]}


def _out_of_models_by(home: Home, erasures: Erasures, hashes: Iterable[str]) -> date | None:
    erased_at = max(erasures.erased_at[each] for each in hashes)
    bundles = [*home.registry.load().bundles.values(), *home.cart_registry.load().bundles.values()]
    if home.store.is_locked(TRAINING_LOCK) or any(training.line_began_at < erased_at for training in bundles):
        return (erased_at + DEADLINE).astimezone(ZoneInfo(home.settings.shop.timezone)).date()
    return None
