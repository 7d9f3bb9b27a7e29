"""Redo a range of days in one pass: read its files again under today's settings, then run one night."""

import logging
from dataclasses import dataclass, field
from datetime import date

from nightfill.errors import NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.ingest import log_outcome, read_files, reading_context
from nightfill.jobs.intake.files import Report
from nightfill.jobs.intake.inbox import Arrival, read_otherwise, revisit, survey, under_todays_layout
from nightfill.jobs.intake.store import Change, replace_files
from nightfill.jobs.night import run_night
from nightfill.steps import locked, step
from nightfill.storage.deliveries import Delivery
from nightfill.storage.lake import State

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backfill:
    day: date  # at whose end the tables stand afterwards
    new: list[Delivery]
    reread: list[Delivery]
    gone: list[Delivery]  # no longer in the inbox, so their events stay as they are
    change: Change = field(default_factory=Change)


@step
def backfill(home: Home, first: date, last: date) -> Backfill:
    with home.lake.commit() as state:
        done = _reload(home, state, first, last)
        state.backfilling = first, last
    run_night(home, last)
    return done


def rehearse(home: Home, first: date, last: date) -> Backfill:
    """What `backfill` would do, found by doing its reading and committing none of it."""
    with locked(home, "backfill --dry-run"):
        return _reload(home, home.lake.state(), first, last)


def _reload(home: Home, state: State, first: date, last: date) -> Backfill:
    if first > home.day_to_run(last):
        raise Refused(f"--from {first} is after --to {last}. Swap them.")
    context, day = reading_context(home), max(last, state.day or last)
    state.deliveries, new = survey(home, state.deliveries, retry_failed=True)
    due = _due(home, state, first, last)
    again = revisit(home, due, [*state.deliveries, *(arrival.delivery for arrival in new)])
    found = {arrival.delivery.file_id for arrival in again}
    gone = [file for file in due if file.file_id not in found]
    _keep_as_they_are(home, state, gone)
    state.timezone = context.timezone
    if not again and not new:
        return Backfill(day, [], [], gone)

    log.info("Reading %s file(s) again, and %s new", f"{len(again):,}", f"{len(new):,}")
    reports = read_files(home, state, again + new, context)
    _refuse_losses(again, reports[: len(again)])
    leaving = [file for file in due if file.file_id in found]
    change = replace_files(home, state, leaving, [r for r in reports if r.delivery.status == "loaded"])
    state.listed_from = None  # the items' titles and availability may have changed
    log_outcome(reports)
    files = [report.delivery for report in reports]
    return Backfill(day, files[len(again) :], files[: len(again)], gone, change)


def _due(home: Home, state: State, first: date, last: date) -> list[Delivery]:
    """The logs with a day in the range or with no day at all, and every file whose settings have changed."""
    loaded = [file for file in state.deliveries if file.status == "loaded"]
    in_range = {
        file.file_id
        for file in loaded
        if not file.is_catalog and (file.first_day or first) <= last and (file.last_day or last) >= first
    }
    changed = {file.file_id for file in read_otherwise(home, state)}
    if outside := changed - in_range:
        log.warning(
            "The settings have also changed for %d file(s) outside the range. "
            "They are redone too, so that no two days are read differently.",
            len(outside),
        )
    if state.backfilling == (first, last):
        log.info("Carrying on: this range has been read again already.")
        in_range = set()
    return [file for file in loaded if file.file_id in in_range or file.file_id in changed]


def _keep_as_they_are(home: Home, state: State, gone: list[Delivery]) -> None:
    """Unless their events would no longer match the same events in other files."""
    rezoned = state.timezone != home.settings.shop.timezone
    for file in gone:
        today = under_todays_layout(home, file)
        if not file.is_catalog and (rezoned or today.identity != file.identity):
            raise NightfillError(
                f"A new time zone, or a new reading of ids or times, needs every log, but {file.path} left "
                f"the inbox or was overwritten ({len(gone)} in all). Put it back under any name, undo the "
                f"change, or drop its events with `nightfill retract {file.file_id}`."
            )
        file.layout = today.layout


def _refuse_losses(again: list[Arrival], reports: list[Report]) -> None:
    for arrival, report in zip(again, reports, strict=True):
        if report.delivery.error:
            raise NightfillError(
                f"Nothing was changed, because {report.delivery.path} no longer loads. "
                f"{report.delivery.error} A source for its name can keep its earlier layout."
            )
        if arrival.has_changed():
            raise NightfillError(f"{arrival.file} changed while it was read. Run the backfill again.")
