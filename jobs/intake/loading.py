"""Putting deliveries' rows into the lake and taking them out: what ingest, backfill and retract share."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyspark.sql import functions as F

from nightfill.home import Home
from nightfill.jobs.histories.order_lines import added_up
from nightfill.jobs.histories.split_lines import may_have_split_lines
from nightfill.jobs.intake.accounting import recount
from nightfill.jobs.intake.corrections import note_corrections
from nightfill.jobs.intake.deduplication import add_distinct
from nightfill.jobs.intake.facts import record_facts, recorded_facts
from nightfill.jobs.intake.staging import STAGED, StagedDelivery, stage
from nightfill.jobs.intake.survey import Survey, UnreadDelivery
from nightfill.jobs.upkeep.purge import erase_guest_rows
from nightfill.layouts.facts import settle_facts
from nightfill.layouts.layout import LogLayout
from nightfill.layouts.row_checks import ReadOptions
from nightfill.progress import track
from nightfill.spark import read_parquet, run_tasks, session, task_slots
from nightfill.storage.deliveries import ROW_COUNTS, Delivery, Signature
from nightfill.storage.erasures import Erasures
from nightfill.storage.holdings import Holdings
from nightfill.storage.pseudonyms import fingerprint, pseudonym_key
from nightfill.storage.scans import distinct, from_deliveries
from nightfill.storage.schemas import CHANGED, SHOPPER
from nightfill.storage.store import Store
from nightfill.storage.transaction import Transaction

BYTES_PER_TASK = 128 * 2**20
FEW_BYTES = 2**20  # are read sooner than Spark can start a Python worker

log = logging.getLogger(__name__)


@dataclass
class Loaded:
    deliveries: list[Delivery] = field(default_factory=list)  # those that were read, failed ones too
    removed: int = 0  # events that no delivery holds any more
    losers: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))  # whose events those were


def load(home: Home, lake: Transaction, survey: Survey, unread: list[UnreadDelivery]) -> Loaded:
    """Read new deliveries, and known ones again. A bad file is a failed delivery, and holds back no other."""
    before = {delivery.file_id: delivery for delivery in survey.deliveries}
    after = before | {delivery.file_id: delivery for delivery, _ in unread}
    places = {file_id: place for place, file_id in enumerate(after)}
    erasures = Erasures.load(home.store)
    erased = erasures.shoppers(home.store)
    facts = settle_facts([(file.location, file.layout) for _, file in unread], recorded_facts(lake))
    options = ReadOptions(home.settings.shop.timezone, home.today(), pseudonym_key(home), erased, facts)
    is_new = pc.field("number") >= lake.commit.next_number
    with lake.store.scratch() as scratch:
        staged = _stage_all(home, [(places[u.delivery.file_id], u) for u in unread], options, scratch)
        after |= {each.delivery.file_id: each.delivery for each in staged}
        leaving = [before[delivery.file_id] for delivery, _ in unread if delivery.file_id in before]
        for later in (u for u in unread if after[u.delivery.file_id].status == "loaded"):
            for earlier, reason in survey.replaced_by(later):
                earlier.status, earlier.error = "retracted", reason
                leaving.append(earlier)
        loaded = exchange(home, lake, list(after.values()), staged, leaving)
    if logins := set().union(*(each.erased_logins for each in staged)):
        erasures.add_logins(home.store, logins)
        if not lake.is_draft:
            erasures.save(home.store)
    if erasures.logins:
        devices = distinct(lake.dataset("events").to_batches(["anonymous_id"], is_new), "anonymous_id")
        erase_guest_rows(home, lake, logins | erasures.logins_on(home.store, devices))
    if note_corrections(lake, [d for d in loaded.deliveries if d.file_id not in before]):
        lake.save_deliveries(lake.deliveries)
    layouts = {delivery.file_id: file.layout for delivery, file in unread}
    for each in (each for each in staged if each.delivery.is_loaded_log):
        if isinstance(layout := layouts[each.delivery.file_id], LogLayout):
            record_facts(lake, layout.facts_key(), each.facts)
    lake.commit.timezone = options.timezone
    if any(each.has_emails for each in staged):
        lake.commit.email_key = fingerprint(options.key)
    _log_outcome(staged)
    return loaded


def exchange(
    home: Home,
    lake: Transaction,
    deliveries: list[Delivery],
    staged: Sequence[StagedDelivery],
    leaving: Sequence[Delivery],
) -> Loaded:
    """Add the staged rows, let go of what `leaving` held until now, and save all the `deliveries`."""
    loaded = Loaded([each.delivery for each in staged])
    for table in ("events", "descriptions"):
        gained = _add_staged(home, lake, table, deliveries, staged)
        if not leaving:
            lake.append(f"{table}_holdings", gained.ranges)
            continue
        before = Holdings.of(lake, table)
        after = Holdings(pa.concat_tables([before.ranges.filter(~from_deliveries(leaving)), gained.ranges]))
        lake.replace(f"{table}_holdings", after.ranges)
        if len(numbers := before.beyond(after)):
            unheld = pc.field("number").isin(numbers)
            if table == "events":
                loaded.removed = len(numbers)
                part = lake.append("changed_shoppers", lake.dataset(table).to_batches(CHANGED.names, unheld))
                loaded.losers = distinct(
                    lake.dataset("changed_shoppers", [part]).to_batches({"user_id": SHOPPER})
                )
            lake.delete(table, unheld)
    if leaving:
        lake.delete("rejected", from_deliveries(leaving))
    if broken := [each for each in staged if each.delivery.status == "loaded" and each.delivery.rejected]:
        rows = _staged_rows(lake, "rejected", broken)
        lake.append("rejected", rows.to_batches(filter=from_deliveries(each.delivery for each in broken)))
    recount(lake, deliveries)
    return loaded


def _add_staged(
    home: Home, lake: Transaction, table: str, deliveries: list[Delivery], staged: Sequence[StagedDelivery]
) -> Holdings:
    good = [each.delivery for each in staged if each.delivery.status == "loaded"]
    days = [day for delivery in good for day in (delivery.first_day, delivery.last_day) if day]
    has_catalog = table == "descriptions" and any(delivery.is_catalog for delivery in good)
    if not days and not has_catalog:
        return Holdings.empty()
    nearby = pc.field("day").is_null() & pc.scalar(has_catalog)
    if days:
        nearby |= (pc.field("day") >= min(days)) & (pc.field("day") <= max(days))
    failed = [each.place for each in staged if each.delivery.status != "loaded"]
    rows = read_parquet(session(home), _staged_files(lake, table, staged), STAGED[table])
    rows = rows.where(~F.col("place").isin(failed))
    if table == "events" and may_have_split_lines(_staged_rows(lake, table, staged), "place"):
        rows = added_up(rows).localCheckpoint()  # they may be read twice
    return add_distinct(lake, table, rows, deliveries, nearby)


def _staged_rows(lake: Transaction, table: str, staged: Sequence[StagedDelivery]) -> ds.Dataset:
    return ds.dataset(_staged_files(lake, table, staged), STAGED[table], "parquet", lake.store.filesystem)


def _staged_files(lake: Transaction, table: str, staged: Sequence[StagedDelivery]) -> list[str]:
    return sorted({lake.store.path(f"{each.folder}/{table}.parquet") for each in staged})


def _stage_all(
    home: Home, queue: list[tuple[int, UnreadDelivery]], options: ReadOptions, scratch: str
) -> list[StagedDelivery]:
    """Deal the files out, largest first, to a task per core, so that many small files cost few tasks.

    Local Spark has no other core to offer a single file, so that is read in this process, as small ones are.
    """
    sizes = {place: Signature.parse(unread.file.signature).size for place, unread in queue}
    if not home.settings.spark.master and (len(queue) == 1 or sum(sizes.values()) < FEW_BYTES):
        return stage(sorted(queue, key=lambda entry: entry[0]), options, home.store, scratch)
    spark, store = session(home), home.store
    queue = sorted(queue, key=lambda entry: -sizes[entry[0]])
    tasks = min(len(queue), max(2, task_slots(spark)))
    # A long backlog goes in rounds, to show progress.
    rounds = min(1 + sum(sizes.values()) // (tasks * BYTES_PER_TASK), len(queue) // tasks)
    staged: list[StagedDelivery] = []
    for turn in track(range(rounds), "Reading files"):
        shares = [queue[turn * tasks + task :: rounds * tasks] for task in range(tasks)]
        for share in run_tasks(spark, partial(_stage_share, shares, options, store, scratch), tasks):
            staged += share
    return sorted(staged, key=lambda each: each.place)


def _stage_share(
    shares: list[list[tuple[int, UnreadDelivery]]],
    options: ReadOptions,
    store: Store,
    scratch: str,
    task: int,
) -> list[StagedDelivery]:
    return stage(shares[task], options, store, scratch)


def _log_outcome(staged: list[StagedDelivery]) -> None:
    for each in staged:
        if each.delivery.error:
            log.error("%s was not loaded. %s", each.delivery.path, each.delivery.error)
        for warning in each.warnings:
            log.warning("%s: %s", each.delivery.path, warning)
    totals = [f"{sum(getattr(each.delivery, name) for each in staged):,}" for name in ROW_COUNTS]
    log.info("Read %s rows: %s kept, %s duplicate, %s filtered, %s rejected", *totals)
