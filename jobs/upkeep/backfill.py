"""Redo a range of days in one pass: read its files again under today's settings, then run one night."""

import logging
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.intake.changed_settings import is_rezoned, read_otherwise, todays_fingerprints
from nightfill.jobs.intake.extraction import extracted
from nightfill.jobs.intake.loading import load
from nightfill.jobs.intake.survey import Survey
from nightfill.jobs.nightly.night import run_night
from nightfill.jobs.steps import locked, prepare, step
from nightfill.storage.deliveries import Delivery
from nightfill.storage.scans import distinct
from nightfill.storage.schemas import SHOPPER
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.transaction import Transaction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """How the distinct events differ. An event that moves to another day is removed and added."""

    added: int = 0
    removed: int = 0
    shoppers: int = 0


@dataclass(frozen=True)
class Backfill:
    day: date  # at whose end the tables stand afterwards
    new: list[Delivery]
    reread: list[Delivery]
    gone: list[Delivery]  # no longer in the inbox, so their events stay as they are
    change: Change = field(default_factory=Change)


@step
def backfill(home: Home, first: date, last: date) -> Backfill:
    with home.lake.transaction() as lake:
        done = _reload(home, lake, first, last)
        lake.commit.backfilling = first, last
    run_night(home, last)
    return done


def rehearse(home: Home, first: date, last: date) -> Backfill:
    """What `backfill` would do, found by doing its reading and committing none of it."""
    with locked(home, "backfill --dry-run"):
        prepare(home)
        with home.lake.draft() as lake:
            return _reload(home, lake, first, last)


def _reload(home: Home, lake: Transaction, first: date, last: date) -> Backfill:
    if first > home.day_to_run(last):
        raise Refused(f"--from {first} is after --to {last}. Swap them.")
    wanted = [*_in_range(lake.deliveries, first, last), *read_otherwise(home, lake, lake.deliveries)]
    with extracted(home, lake, wanted, (first, last)) as pieces:
        return _read_again(home, lake, Survey(home, lake, pieces, retry_failed=True), first, last)


def _read_again(home: Home, lake: Transaction, survey: Survey, first: date, last: date) -> Backfill:
    day = max(last, lake.commit.day or last)
    due = _due(home, lake, survey.deliveries, first, last)
    again = survey.find(due)
    found = {delivery.file_id for delivery, _ in again}
    gone = [d for d in due if d.file_id not in found and (d.is_catalog or not survey.is_outdated(d))]
    _keep_as_they_are(home, lake, gone)
    if not again and not survey.unread:
        lake.save_deliveries(survey.deliveries)
        return Backfill(day, [], [], gone)

    log.info("Reading %s file(s) again, and %s new", f"{len(again):,}", f"{len(survey.unread):,}")
    is_new = pc.field("number") >= lake.commit.next_number
    loaded = load(home, lake, survey, again + survey.unread)
    reread, new = loaded.deliveries[: len(again)], loaded.deliveries[len(again) :]
    refuse_losses(reread)
    added = lake.dataset("events").filter(is_new)
    shoppers = distinct(
        [*added.to_batches({"user_id": SHOPPER}), pa.record_batch({"user_id": loaded.losers})]
    )
    return Backfill(day, new, reread, gone, Change(added.count_rows(), loaded.removed, len(shoppers)))


def refuse_losses(reread: list[Delivery]) -> None:
    for delivery in reread:
        if delivery.error:
            raise NightfillError(
                f"Nothing was changed, because {delivery.path} no longer loads. "
                f"{delivery.error} A source for its name can keep its earlier layout."
            )
        if delivery.grew:
            raise NightfillError(f"{delivery.path} changed while it was read. Run the command again.")


def _due(home: Home, lake: Snapshot, deliveries: list[Delivery], first: date, last: date) -> list[Delivery]:
    """The logs in the range, and every file whose settings have changed."""
    in_range = {delivery.file_id for delivery in _in_range(deliveries, first, last)}
    changed = {delivery.file_id for delivery in read_otherwise(home, lake, deliveries)}
    if outside := changed - in_range:
        log.warning(
            "The settings have also changed for %d file(s) outside the range. "
            "They are redone too, so that no two days are read differently.",
            len(outside),
        )
    if lake.commit.backfilling == (first, last):
        log.info("Carrying on: this range has been read again already.")
        in_range = set()
    return [
        delivery for delivery in deliveries if delivery.file_id in in_range or delivery.file_id in changed
    ]


def _in_range(deliveries: list[Delivery], first: date, last: date) -> list[Delivery]:
    """The logs with a day in it, or with no day at all."""
    logs = (delivery for delivery in deliveries if delivery.is_loaded_log)
    return [d for d in logs if (d.first_day or first) <= last and (d.last_day or last) >= first]


def _keep_as_they_are(home: Home, lake: Snapshot, gone: list[Delivery]) -> None:
    """Unless their events would no longer match the same events in other files."""
    for delivery in gone:
        layout, identity = todays_fingerprints(home, delivery)
        if not delivery.is_catalog and (is_rezoned(home, lake) or identity != delivery.identity):
            raise NightfillError(
                f"A new time zone, or a new reading of ids or times, needs every log, but {delivery.path} "
                f"left the inbox or was overwritten ({len(gone)} in all). Put it back under any name, undo "
                f"the change, or drop its events with `nightfill retract {delivery.file_id}`."
            )
        delivery.layout = layout
