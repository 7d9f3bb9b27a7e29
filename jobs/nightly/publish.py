"""Bring Postgres in line with the lake, in one transaction."""

import json
import logging
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.database.writer import Writer, writing
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.hits import Hits
from nightfill.jobs.monitoring.vitals import record_vitals
from nightfill.jobs.nightly.enriched import enriched_index, history_and_fills, interleave
from nightfill.jobs.steps import locked, prepare, step
from nightfill.progress import track
from nightfill.storage.runs import HOME_LOCK, Runs
from nightfill.storage.scans import from_deliveries
from nightfill.storage.schemas import IS_OBSERVED, IS_REVERSAL, OBSERVED
from nightfill.storage.shopper_table import shards, shoppers_with
from nightfill.storage.snapshot import Snapshot

FILE_COLUMNS = {
    *("file_id", "path", "status", "error", "last_day", "ingested_at", "is_catalog"),
    *("rows_read", "kept", "duplicate", "filtered", "rejected"),
}
MODEL_COLUMNS = {"version", "status", "reason", "recipe", "trained_through", "trained_at", "deleted"}
REVERSAL_COLUMNS = [
    "user_id",
    "position",
    "item_id",
    "event",
    "day",
    "order_id",
    "quantity",
    "matched_quantity",
]
ALIAS_COLUMNS = ["user_id", "anonymous_id", "occurred_at"]
CURVE_COLUMNS = ("position", "component", "epoch", "loss", "validation")
EVENTS_AT_ONCE = 500_000

log = logging.getLogger(__name__)


@step
def publish(home: Home) -> None:
    lake = home.lake.snapshot()
    night, items = lake.night.require("fills", "lists"), lake.dataset("items").to_table()
    facts = {
        "day": night.day,
        "model_version": night.bundle,
        "timezone": lake.commit.timezone or home.settings.shop.timezone,
        "share_elsewhere": lake.commit.share_elsewhere,
    }
    trending = lake.dataset("trending").to_table().join(items.select(["item_id", "category"]), "item_id")
    with writing(home) as database:
        if (published := database.published_day()) and published > night.day:
            raise NightfillError(
                f"The database holds {published}, but this home stands at {night.day}, as after a restore. "
                f"Catch up with `nightfill nightly --day {published}`."
            )
        written = publish_histories(database, lake)
        for table in ("recommendations", "item_lists"):
            database.replace(table, lake.dataset(table), lake.checksums(table))
        database.replace("items", items.drop_columns("purchases"))
        database.replace("trending", trending.sort_by("rank"))
        database.replace("list_hits", pa.Table.from_pylist(Hits.load(home.store).model_dump()["days"]))
        database.replace("night", pa.Table.from_pylist([facts]))
        publish_holdout(database, lake)
        publish_deliveries(database, lake)
        database.add_missing_indexes()
        _write_records(database, home)
    record_vitals(home, lake)
    with home.lake.transaction() as finished:
        finished.commit.backfilling = None
    log.info("Published %s. Histories written: %d.", night.day, written)


def publish_histories(database: Writer, lake: Snapshot) -> int:
    """Rewrite the shoppers whose revision is not the published one, and return how many they are."""
    index = enriched_index(lake)
    outdated = index.join(
        pa.table({"user_id": database.clear_outdated_shoppers(index)}), "user_id", join_type="left semi"
    )
    others: dict[str, list[pa.RecordBatch]] = {"reversals": [], "aliases": []}

    def enriched(shard: pa.Table) -> list[pa.RecordBatch]:
        history, fills = history_and_fills(lake, shard)
        others["reversals"] += history.filter(IS_REVERSAL).select(REVERSAL_COLUMNS).to_batches()
        others["aliases"] += history.filter(pc.field("event") == "login").select(ALIAS_COLUMNS).to_batches()
        rows = interleave(history.filter(IS_OBSERVED).select(OBSERVED.names), fills)
        return list(rows.to_batches(EVENTS_AT_ONCE // 4))

    pieces = track(shards(outdated, shoppers_with(lake, EVENTS_AT_ONCE)), "Publishing histories")
    database.copy("history", chain.from_iterable(map(enriched, pieces)))
    for table, batches in others.items():
        database.copy(table, batches)
    return len(outdated)


def publish_holdout(database: Writer, lake: Snapshot) -> None:
    for table in ("assignments", "experiment"):
        database.replace(table, lake.dataset(table))
    database.extend("offers", lake.dataset("offers"))


def publish_deliveries(database: Writer, lake: Snapshot) -> None:
    """Those that the night has taken in."""
    deliveries = [delivery for delivery in lake.deliveries if delivery.batch <= lake.night.batch]
    files = [
        d.model_dump(include=FILE_COLUMNS) | {"filtered_by_reason": json.dumps(d.filtered_by_reason)}
        for d in deliveries
    ]
    database.replace("files", pa.Table.from_pylist(files))
    database.replace("rejected_rows", lake.dataset("rejected").filter(from_deliveries(deliveries)))


def publish_records(home: Home) -> None:
    """Publish only what ran and what was trained, and leave the night as it is."""
    with locked(home, "publish_records"):
        prepare(home)
        with writing(home) as database:
            _write_records(database, home)


def _write_records(database: Writer, home: Home) -> None:
    tables: dict[str, list[dict[str, Any]]] = {
        "models": [],
        "evaluations": [],
        "training_curves": [],
        "runs": _runs(home),
    }
    for model, registry in home.registries.items():
        trainings = registry.load()
        for training in trainings.history:
            whose, is_current = (
                {"model": model, "version": training.version},
                training is trainings.current_training,
            )
            tables["models"].append(
                training.model_dump(include=MODEL_COLUMNS) | whose | {"is_current": is_current}
            )
            tables["evaluations"] += [row.model_dump() | whose for row in training.evaluations]
            tables["training_curves"] += [
                dict(zip(CURVE_COLUMNS, (position, *epoch), strict=True)) | whose
                for position, epoch in enumerate(training.curves, 1)
            ]
    for table, rows in tables.items():
        database.replace(table, pa.Table.from_pylist(rows))


def _runs(home: Home) -> list[dict[str, Any]]:
    # A step under our lock ends with this write, so whoever can read its row knows that it succeeded.
    ended = {"status": "succeeded", "finished_at": datetime.now(UTC), "day": home.lake.snapshot().commit.day}
    runs = (run for run in Runs.load(home.store).runs if run.status != "running" or run.lock == HOME_LOCK)
    return [run.model_dump() | (ended if run.status == "running" else {}) for run in runs]
