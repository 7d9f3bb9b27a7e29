"""Remove shoppers from the home and the tables, and keep them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.database.writer import writing
from nightfill.errors import NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.intake.inbox import logs_in_inbox, recorded_path
from nightfill.jobs.weekly.forgetting import DEADLINE
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.progress import track
from nightfill.steps import step
from nightfill.storage.erasures import REASON, Erased, Erasures
from nightfill.storage.pseudonyms import pseudonym_key, resolve_users
from nightfill.storage.purge import purge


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
    rows = _their_rows(home, user_ids)
    erasures = Erasures.of(home.root)
    shoppers = erasures.add(home.root, user_ids)
    purge(home.root, home.lake)
    try:
        with writing(home) as database:
            database.erase(user_ids)
    except NightfillError as error:
        raise NightfillError(
            f"Erased from the home, but not yet from the tables. {error} Then erase again, or run a night."
        ) from None
    found, file_ids = (set(rows[column].to_pylist()) for column in ("user_id", "file_id"))
    return Erasure(
        shoppers,
        [user_id in found for user_id in user_ids],
        {file.path for file in home.lake.state().deliveries if file.file_id in file_ids},
        _out_of_models_by(home, erasures, shoppers.hashes),
    )


def raw_files(home: Home, erasure: Erasure) -> dict[str, str]:
    """The user's own files that hold the shoppers, or may, each with a remark. It needs no lock.

    The inbox is read through, because the lake keeps nothing of filtered rows or of files not loaded.
    """
    context = ReadOptions(home.settings.shop.timezone, home.today(), pseudonym_key(home), erasure.shoppers)
    remarks = dict.fromkeys(erasure.delivered_in, "held them when it was delivered; check any copy of it")
    for file, layout in track(list(logs_in_inbox(home)), "Searching the inbox"):
        reading = FileReader(file, layout, context)
        unreadable = sum(rejected["user_id"].null_count for _, rejected in reading.batches() if rejected)
        if rows := reading.filtered[REASON]:
            remarks[recorded_path(home, file)] = f"holds {rows:,} row(s) of theirs"
        elif not reading.complete:
            remarks[recorded_path(home, file)] = "cannot be read, so it may hold them"
        elif unreadable:
            remarks.setdefault(
                recorded_path(home, file), f"has {unreadable:,} broken row(s) that may be theirs"
            )
    return dict(sorted(remarks.items()))


def _their_rows(home: Home, user_ids: list[str]) -> pa.Table:
    theirs = pc.field("user_id").isin(user_ids)
    return pa.concat_tables(
        home.lake.dataset(table).to_table(["user_id", "file_id"], theirs) for table in ("events", "rejected")
    )


def _out_of_models_by(home: Home, erasures: Erasures, hashes: Iterable[str]) -> date | None:
    erased_at = max(erasures.erased_at[each] for each in hashes)
    bundles = [*home.registry.load().bundles.values(), *home.cart_registry.load().bundles.values()]
    if any(training.line_began_at < erased_at for training in bundles):
        return (erased_at + DEADLINE).astimezone(ZoneInfo(home.settings.shop.timezone)).date()
    return None
