"""Bringing a home from format 1 to today's, in one commit and without its inbox."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightfill.errors import Damaged
from nightfill.home import Home
from nightfill.jobs.intake.changed_settings import todays_fingerprints
from nightfill.jobs.intake.items import items_on
from nightfill.jobs.intake.loading import exchange
from nightfill.jobs.intake.staging import STAGED, StagedDelivery
from nightfill.jobs.monitoring.vitals import reset_usual_output
from nightfill.jobs.upkeep.integrity import records
from nightfill.jobs.upkeep.purge import remove_derived_rows
from nightfill.layouts.extract import map_distinct
from nightfill.storage.commit import Commit
from nightfill.storage.deliveries import Delivery
from nightfill.storage.emails import redact, redact_column, stored_id
from nightfill.storage.night import Night
from nightfill.storage.pseudonyms import fingerprint, pseudonym_key
from nightfill.storage.runs import Runs
from nightfill.storage.scans import distinct
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.transaction import ParquetFile, Transaction

log = logging.getLogger(__name__)


def upgrade(home: Home) -> None:
    """Hold the home's lock. The next night writes every history anew, and until then the old one stands."""
    if not home.lake.snapshot().commit.format_1:
        return
    log.info("Upgrading the home to this release's format.")
    _upgrade_records(home)
    with home.lake.transaction() as lake:
        deliveries, old = lake.deliveries, Format1(home, lake.commit.format_1 or {})
        lake.commit.format_1 = None
        for delivery in deliveries:
            _upgrade_delivery(home, delivery, old)
        _upgrade_delivered(home, lake, deliveries, old)
        if old.day:
            _upgrade_night(home, lake, old, old.day)
    reset_usual_output(home)


class Format1:
    """It recorded only the names of its parts, so damage shows in Parquet's footers and in the counts."""

    def __init__(self, home: Home, stored: dict[str, Any]) -> None:
        self.store, self.stored = home.store, stored
        self.day: date | None = stored["day"] and date.fromisoformat(stored["day"])
        self.waiting = set(stored["waiting"])

    def folders(self, table: str) -> list[str]:
        return [f"lake/{table}/{name}" for name in self.stored["parts"].get(table, [])]

    def batches(self, table: str, folders: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        for folder in self.folders(table) if folders is None else folders:
            files = [info.path for name, info in self.store.list(folder).items() if name.endswith(".parquet")]
            if not self.store.exists(folder) or (table == "recommendations" and not files):
                raise Damaged(self.store.path(folder), "is missing")
            for file in files:
                try:
                    yield from pq.ParquetFile(file, filesystem=self.store.filesystem).iter_batches()
                except OSError, pa.ArrowException:
                    raise Damaged(file, "is cut or changed") from None

    def require(self, table: str, is_whole: bool) -> None:
        if not is_whole:
            raise Damaged(self.store.path(f"lake/{table}"), "lacks one of its files")


def _upgrade_records(home: Home) -> None:
    """Saving them gives each its checksum and its spare copy."""
    for name, record in {name: load() for name, load in records(home).items()}.items():
        if name != Commit.NAME and home.store.exists(name):
            record.save(home.store, name)
    with Runs.editing(home.store) as record:
        for run in record.runs:
            run.error = run.error and redact(run.error)


def _upgrade_delivery(home: Home, delivery: Delivery, old: Format1) -> None:
    delivery.error = delivery.error and redact(delivery.error)
    reasons: Counter[str] = Counter()
    for reason, count in delivery.filtered_by_reason.items():
        reasons[redact(reason)] += count
    delivery.filtered_by_reason = dict(reasons)
    if delivery.status != "failed":  # its fingerprints covered the preset's content, which may have changed
        delivery.layout, delivery.identity = todays_fingerprints(home, delivery)
    if delivery.is_catalog and old.day and delivery.file_id not in old.waiting:
        delivery.night = min(old.day, delivery.ingested_at.date() - timedelta(days=1))


def _upgrade_delivered(home: Home, lake: Transaction, deliveries: list[Delivery], old: Format1) -> None:
    """Each file had its own copy of its rows. They are staged and stored as if they had just been read."""
    file_ids, kept = pa.array([delivery.file_id for delivery in deliveries], pa.string()), 0
    with lake.store.scratch() as folder:
        for table, schema in STAGED.items():
            with closing(ParquetFile(lake.store, f"{folder}/{table}.parquet", schema)) as file:
                for batch in old.batches(table):
                    rows = _without_emails(home, lake, pa.table(batch), table)
                    rows = rows.append_column("lines", pa.repeat(1, len(rows)))  # of a description
                    file.add(rows.append_column("place", pc.index_in(rows["file_id"], file_ids)))
                    kept += batch["first_copy"].true_count if table == "events" else 0
        old.require("events", kept == sum(delivery.kept for delivery in deliveries if delivery.is_loaded_log))
        exchange(
            home, lake, deliveries, [StagedDelivery(*entry, folder) for entry in enumerate(deliveries)], []
        )


def _without_emails(home: Home, lake: Transaction, rows: pa.Table, table: str) -> pa.Table:
    """Format 1 left ids such as carol@gmail readable, and whatever stood in a rejected row."""
    changes = {name: redact_column(rows[name]) for name in ("item_id", "timestamp") if table == "rejected"}
    if "user_id" in rows.column_names and pc.any(pc.match_substring(rows["user_id"], "@")).as_py():
        key = pseudonym_key(home)
        lake.commit.email_key = fingerprint(key)
        changes["user_id"] = map_distinct(
            rows["user_id"].combine_chunks(), lambda user: stored_id(user, key), pa.string()
        )
    return pa.table({name: changes.get(name, rows[name]) for name in rows.column_names})


def _upgrade_night(home: Home, lake: Transaction, old: Format1, day: date) -> None:
    stored = old.stored
    for table, source in {"histories": "histories", "fills": "enriched"}.items():
        _upgrade_shopper_table(lake, old, table, source)
    listed = old.batches("recommendations")
    lake.append(
        "recommendations", (rows.append_column("list", pa.repeat("for_you", len(rows))) for rows in listed)
    )
    lake.append("trending", old.batches("trending"))
    lake.append("items", items_on(home, lake, day).table)
    histories = ShopperTable(lake, "histories").index()
    lake.append("changed_shoppers", histories)
    if home.settings.input.pseudonymise:  # the next night brings them back, under their pseudonyms
        remove_derived_rows(lake, pc.match_substring(pc.field("user_id"), "@"))
    bases = {basis for batch in old.batches("enriched_index") for basis in batch["basis"].to_pylist()}
    is_filled = stored["filled_with"] and bases == set(histories["revision"].to_pylist())
    is_listed = stored["listed_day"] == stored["day"] and stored["listed_from"] == stored["parts"].get(
        "enriched_index"
    )
    batch = max((d.batch for d in lake.deliveries if d.file_id not in old.waiting), default=0)
    night = Night(day=day, batch=batch, bundle=stored["filled_version"] or home.registry.load().current)
    if is_filled and is_listed:
        night = night.model_copy(update={"bundle": stored["listed_version"]}).with_outputs("fills", "lists")
    lake.commit.night = night
    if stored["listed_day"]:
        lake.commit.listed = Night(day=stored["listed_day"], bundle=stored["listed_version"])


def _upgrade_shopper_table(lake: Transaction, old: Format1, table: str, source: str) -> None:
    """Shoppers keep their revisions, so Postgres has nothing to rewrite."""
    if not (batches := list(old.batches(f"{source}_index"))):
        return
    index = pa.Table.from_batches(batches)
    seen: list[pa.RecordBatch] = []

    def current_rows() -> Iterator[pa.RecordBatch]:
        for folder in old.folders(source):
            theirs = index.filter(pc.field("part") == folder.rpartition("/")[2])["user_id"]
            batches = old.batches(source, [folder])
            for rows in (batch.filter(pc.field("user_id").isin(theirs)) for batch in batches):
                seen.append(rows.filter(pc.field("position") == 1).select(["user_id"]))
                yield rows.filter(pc.field("origin") == "inferred") if table == "fills" else rows

    part = lake.append(table, current_rows())
    old.require(source, len(distinct(seen)) == len(index))
    lake.append(f"{table}_index", index.set_column(1, "part", pa.repeat(part.name, len(index))))
