"""Bring Postgres in line with the lake, in one transaction."""

import json
import logging
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa

from nightfill.database.writer import Writer, writing
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.items import tonights_items
from nightfill.jobs.monitoring.hits import list_hits
from nightfill.jobs.monitoring.vitals import record_vitals
from nightfill.progress import track
from nightfill.steps import Superseded, locked, step
from nightfill.storage.runs import Runs
from nightfill.storage.scans import from_files
from nightfill.storage.shopper_table import ShopperTable

FILE_COLUMNS = {
    *("file_id", "path", "status", "error", "last_day", "ingested_at", "is_catalog"),
    *("rows_read", "kept", "duplicate", "filtered", "rejected"),
}
MODEL_COLUMNS = {"version", "status", "reason", "recipe", "trained_through", "trained_at", "deleted"}

log = logging.getLogger(__name__)


@step
def publish(home: Home) -> None:
    """Taking the lock has applied every erasure to the lake, so the tables lose those shoppers too."""
    day = _finished_day(home)
    state = home.lake.state()
    night = {"day": day, "model_version": state.listed_version, "timezone": state.timezone}
    deliveries = state.tonights_deliveries()
    files = [
        file.model_dump(include=FILE_COLUMNS) | {"filtered_by_reason": json.dumps(file.filtered_by_reason)}
        for file in deliveries
    ]
    items, trending = tonights_items(home, day), home.lake.dataset("trending").to_table()
    with writing(home) as database:
        if (published := database.published_day()) and published > day:
            raise NightfillError(
                f"The database holds {published}, but this home stands at {day}, as after a restore. "
                f"Catch up with `nightfill nightly --day {published}`."
            )
        written = publish_histories(database, home)
        database.replace("recommendations", home.lake.dataset("recommendations"))
        database.replace("items", items)
        database.replace(
            "trending", trending.join(items.select(["item_id", "category"]), "item_id").sort_by("rank")
        )
        database.replace("list_hits", pa.Table.from_pylist([row.model_dump() for row in list_hits(home)]))
        database.replace("files", pa.Table.from_pylist(files))
        database.replace("rejected_rows", home.lake.dataset("rejected").filter(from_files(deliveries)))
        database.replace("night", pa.Table.from_pylist([night]))
        database.add_missing_indexes()
        _write_records(database, home)
    record_vitals(home)
    if state.backfilling:
        with home.lake.commit() as finished:
            finished.backfilling = None
    log.info("Published %s. Histories written: %d.", day, written)


def publish_histories(database: Writer, home: Home) -> int:
    """Rewrite the shoppers whose revision is not the published one, and return how many they are."""
    enriched = ShopperTable(home.lake, "enriched")
    shoppers = database.clear_outdated_shoppers(enriched.index())
    database.copy("history", track(enriched.batches(shoppers), "Publishing histories"))
    return len(shoppers)


def publish_records(home: Home) -> None:
    """Publish only what ran and what was trained, and leave the night as it is."""
    with locked(home, "publish_records"), writing(home) as database:
        _write_records(database, home)


def _finished_day(home: Home) -> date:
    """The lake's day, provided that its histories, fills and lists belong to the same night."""
    state = home.lake.state()
    if state.day is None:
        raise NightfillError("There is no night to publish yet. Run `nightfill nightly`.")
    if state.parts.get("changed_shoppers"):
        raise Superseded(
            "This night is superseded: events were retracted or backfilled since it began. "
            f"Run `nightfill nightly --day {state.day}`."
        )
    histories = ShopperTable(home.lake, "histories").index().sort_by("user_id")
    enriched = ShopperTable(home.lake, "enriched").index().sort_by("user_id")
    if not (
        histories["user_id"].equals(enriched["user_id"]) and histories["revision"].equals(enriched["basis"])
    ):
        raise Superseded(
            "This night is superseded: the histories have changed since they were enriched. "
            "Run `nightfill enrich` and `nightfill recommend`, then publish."
        )
    if state.listed_day != state.day or (state.listed_from or []) != state.parts.get("enriched_index", []):
        raise Superseded(
            "This night is superseded: the lists are older than their inputs. "
            "Run `nightfill recommend`, then publish."
        )
    return state.day


def _write_records(database: Writer, home: Home) -> None:
    registries = {"next_item": home.registry.load(), "cart": home.cart_registry.load()}
    models = [
        training.model_dump(include=MODEL_COLUMNS)
        | {"model": model, "is_current": training is trainings.current_training}
        for model, trainings in registries.items()
        for training in trainings.history
    ]
    evaluations = [
        evaluation.model_dump() | {"model": model, "version": training.version}
        for model, trainings in registries.items()
        for training in trainings.history
        for evaluation in training.evaluations
    ]
    database.replace("models", pa.Table.from_pylist(models))
    database.replace("evaluations", pa.Table.from_pylist(evaluations))
    database.replace("runs", pa.Table.from_pylist(_runs(home)))


def _runs(home: Home) -> list[dict[str, Any]]:
    # A running step is one that ends with this write, so whoever can read its row knows that it succeeded.
    ended = {"status": "succeeded", "finished_at": datetime.now(UTC), "day": home.lake.state().day}
    return [run.model_dump() | (ended if run.status == "running" else {}) for run in Runs.of(home.root).runs]
