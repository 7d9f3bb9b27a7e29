"""Bringing a home in line with the erasure list."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.accounting import recount
from nightfill.jobs.monitoring.vitals import reset_usual_output
from nightfill.storage.erasures import REASON, Erased, Erasures
from nightfill.storage.holdings import Holdings
from nightfill.storage.scans import count_by, distinct_shoppers
from nightfill.storage.schemas import DERIVED, SCHEMAS
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.transaction import Transaction

TABLES = [name for name, schema in SCHEMAS.items() if "user_id" in schema.names]


def is_purged(home: Home) -> bool:
    purged, erased = home.lake.snapshot().commit.purged, len(Erasures.load(home.store).erased_at)
    if erased < purged:
        raise NightfillError(
            f"{home.store.path(Erasures.NAME)} is missing or older than the lake, so erased shoppers could "
            "return. Restore its newest copy."
        )
    return erased == purged


def purge(home: Home) -> None:
    """Hold the home's lock. It needs only the hashes, so any run can finish an erasure that was cut short."""
    erasures = Erasures.load(home.store)
    erased = erasures.shoppers(home.store)
    for report in home.store.list("reports"):  # each names a few shoppers
        if report.startswith("reports/report-"):
            home.store.delete(report)
    with home.lake.transaction(grace=False) as lake:
        everyone = distinct_shoppers(
            batch for table in TABLES for batch in lake.dataset(table).to_batches(columns=["user_id"])
        )
        theirs = pc.field("user_id").isin(erased.among(everyone))
        _remove_delivered_rows(lake, theirs, erased)
        remove_derived_rows(lake, theirs)
        lake.commit.purged = len(erasures.erased_at)
    reset_usual_output(home)


def remove_derived_rows(lake: Transaction, theirs: pc.Expression) -> None:
    for table in DERIVED.keys() & TABLES:
        if f"{table}_index" in DERIVED:
            ShopperTable(lake, table).delete(theirs)
        elif not table.endswith("_index"):
            lake.delete(table, theirs)


def _remove_delivered_rows(lake: Transaction, theirs: pc.Expression, erased: Erased) -> None:
    """They count as filtered from now on."""
    numbers = np.sort(lake.dataset("events").to_table(["number"], theirs)["number"].to_numpy())
    holdings, broken = Holdings.of(lake, "events"), _theirs_in_any_column(lake, erased)
    events, rejected = holdings.count(numbers), count_by("file_id", lake.dataset("rejected").filter(broken))
    if not events and not rejected:
        return
    for delivery in lake.deliveries:
        if rows := events[delivery.file_id] + rejected[delivery.file_id]:
            delivery.filtered_by_reason[REASON] = delivery.filtered_by_reason.get(REASON, 0) + rows
            delivery.filtered += rows
            delivery.rejected -= rejected[delivery.file_id]
    lake.delete("events", theirs)
    lake.delete("rejected", broken)
    lake.replace("events_holdings", holdings.without(numbers).ranges)
    recount(lake, lake.deliveries)


def _theirs_in_any_column(lake: Transaction, erased: Erased) -> pc.Expression:
    """A broken row may have its shopper where the time belongs."""
    rows = lake.dataset("rejected").to_table(["user_id", "timestamp"])
    ids = erased.among(pa.chunked_array([*rows["user_id"].chunks, *rows["timestamp"].chunks], pa.string()))
    return pc.field("user_id").isin(ids) | pc.field("timestamp").isin(ids)
