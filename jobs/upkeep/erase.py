"""Remove shoppers from the home and the tables, and keep them out."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.database.writer import writing
from nightfill.errors import NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.intake.facts import recorded_facts
from nightfill.jobs.intake.inbox import inbox_files
from nightfill.jobs.nightly.exports import write_any_exports
from nightfill.jobs.nightly.publish import publish_deliveries
from nightfill.jobs.steps import step
from nightfill.jobs.upkeep.forgetting import DEADLINE
from nightfill.jobs.upkeep.purge import purge
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.progress import track
from nightfill.storage.erasures import REASON, Erased, Erasures, logins_in
from nightfill.storage.pseudonyms import pseudonym_key, resolve_users
from nightfill.storage.runs import TRAINING_LOCK
from nightfill.storage.scans import distinct
from nightfill.storage.schemas import SHOPPER, USER
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot

log = logging.getLogger(__name__)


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
    found, erasures = _with_rows(lake, user_ids), Erasures.load(home.store)
    # Their logins go on claiming their guest rows, which must not pass to the device's next login.
    erasures.add_logins(home.store, logins_in(lake.dataset("events").to_table(filter=USER.isin(user_ids))))
    shoppers = erasures.add(home.store, user_ids, literal=home.settings.input.ids == "literal")
    before = {delivery.file_id: delivery.filtered for delivery in lake.deliveries}
    purge(home)
    lake = home.lake.snapshot()
    try:
        with writing(home) as database:
            database.erase([*user_ids, *_left_behind(home, lake, erasures, database.published_shoppers())])
            if is_published := bool(database.published_day() and lake.commit.night):
                publish_deliveries(database, lake)
    except NightfillError as error:
        raise NightfillError(
            f"Erased from the home, but not yet from the tables. {error} Then erase again, or run a night."
        ) from None
    if is_published:
        try:
            write_any_exports(home)
        except NightfillError as error:  # the erasure is done, and its outcome must still be told
            log.warning("An export outside the home may still hold them. %s", error)
    return Erasure(
        shoppers,
        [user_id in found for user_id in user_ids],
        {delivery.path for delivery in lake.deliveries if delivery.filtered > before[delivery.file_id]},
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
    devices, users = links.group_by("anonymous_id").aggregate([("user_id", "distinct")]).to_pydict().values()
    logins = dict(zip(devices, users, strict=True))
    users = [[each] if each in shoppers else logins.get(each, [each]) for each in given]
    for place, sharing in enumerate(users, 1):
        if len(sharing) > 1:
            raise Refused(
                f"Id number {place} is a device of {len(sharing)} shoppers. Give a user_id from `aliases`."
            )
    return [user for [user] in users]


def _with_rows(lake: Snapshot, user_ids: list[str]) -> set[str]:
    events = lake.dataset("events").to_batches({"user_id": SHOPPER}, SHOPPER.isin(user_ids))
    rejected = lake.dataset("rejected").to_batches(["user_id"], USER.isin(user_ids))
    return set(distinct([*events, *rejected]).to_pylist())


def _left_behind(home: Home, lake: Snapshot, erasures: Erasures, published: pa.Array) -> list[str]:
    """Those that this erasure, or one that could not reach the tables, took from the lake."""
    gone = published.filter(
        pc.invert(pc.is_in(published, ShopperTable(lake, "histories").index()["user_id"].combine_chunks()))
    )
    hashed = erasures.shoppers(home.store), erasures.devices(home.store)
    return [user for erased in hashed for user in erased.among(gone).to_pylist()]


def _out_of_models_by(home: Home, erasures: Erasures, hashes: Iterable[str]) -> date | None:
    erased_at = max(erasures.erased_at[each] for each in hashes)
    bundles = [*home.registry.load().bundles.values(), *home.cart_registry.load().bundles.values()]
    if home.store.is_locked(TRAINING_LOCK) or any(training.line_began_at < erased_at for training in bundles):
        return (erased_at + DEADLINE).astimezone(ZoneInfo(home.settings.shop.timezone)).date()
    return None
