"""Load what is new in the inbox and the catalog folder into the lake."""

import logging

from nightfill.home import Home
from nightfill.jobs.intake.files import Report, stage
from nightfill.jobs.intake.inbox import Arrival, refuse_changed_settings, survey
from nightfill.jobs.intake.store import add_files
from nightfill.layouts.row_checks import ReadOptions
from nightfill.progress import track
from nightfill.spark import session
from nightfill.steps import step
from nightfill.storage.deliveries import ROW_COUNTS, Delivery
from nightfill.storage.erasures import Erasures
from nightfill.storage.lake import State
from nightfill.storage.pseudonyms import fingerprint, pseudonym_key

BYTES_PER_TASK = 128 * 2**20

log = logging.getLogger(__name__)


@step
def ingest(home: Home) -> list[Delivery]:
    """Return the new deliveries. A bad file is a failed delivery, and does not hold back the others."""
    refuse_changed_settings(home)
    context = reading_context(home)
    with home.lake.commit() as state:
        state.deliveries, arrivals = survey(home, state.deliveries)
        if not arrivals:
            log.info("No new files")
            return []
        log.info("Reading %s new file(s)", f"{len(arrivals):,}")
        reports = read_files(home, state, arrivals, context)
        add_files(home, state, [report for report in reports if report.delivery.status == "loaded"])
    log_outcome(reports)
    return [report.delivery for report in reports]


def reading_context(home: Home) -> ReadOptions:
    erased = Erasures.of(home.root).shoppers(home.root)
    return ReadOptions(home.settings.shop.timezone, home.today(), pseudonym_key(home), erased)


def read_files(home: Home, state: State, arrivals: list[Arrival], context: ReadOptions) -> list[Report]:
    """Stage the files' rows, and enter their deliveries in `state`: in their old places, if they had any."""
    deliveries = {d.file_id: d for d in [*state.deliveries, *(arrival.delivery for arrival in arrivals)]}
    ranks = {file_id: rank for rank, file_id in enumerate(deliveries)}
    reports = _stage_all(home, [(ranks[a.delivery.file_id], a) for a in arrivals], context)
    state.waiting += list(deliveries)[len(state.deliveries) :]
    state.deliveries = list((deliveries | {r.delivery.file_id: r.delivery for r in reports}).values())
    if any(report.has_emails for report in reports):
        state.email_key = fingerprint(context.key)
    return reports


def log_outcome(reports: list[Report]) -> None:
    for report in reports:
        if report.delivery.error:
            log.error("%s was not loaded. %s", report.delivery.path, report.delivery.error)
        for warning in report.warnings:
            log.warning("%s: %s", report.delivery.path, warning)
    totals = [f"{sum(getattr(report.delivery, name) for report in reports):,}" for name in ROW_COUNTS]
    log.info("Read %s rows: %s kept, %s duplicate, %s filtered, %s rejected", *totals)


def _stage_all(home: Home, queue: list[tuple[int, Arrival]], context: ReadOptions) -> list[Report]:
    """Deal the files out, largest first, to a task per core, so that many small files cost few tasks."""
    spark, staging = session(home).sparkContext, home.lake.new_part("staging")
    tasks = min(len(queue), max(2, spark.defaultParallelism))
    queue = sorted(queue, key=lambda entry: -entry[1].size)
    # A long backlog goes in rounds, to show progress.
    rounds = min(1 + sum(a.size for _, a in queue) // (tasks * BYTES_PER_TASK), len(queue) // tasks)
    reports: list[Report] = []
    for turn in track(range(rounds), "Reading files"):
        shares = [queue[turn * tasks + task :: rounds * tasks] for task in range(tasks)]
        reports += spark.parallelize(shares, tasks).flatMap(lambda s: stage(s, context, staging)).collect()
    return sorted(reports, key=lambda report: report.rank)
