"""Bringing a home in line with the erasure list."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.accounting import erase_events
from nightfill.jobs.monitoring.vitals import reset_usual_output
from nightfill.storage.erasures import Erased, Erasures
from nightfill.storage.scans import count_by, distinct
from nightfill.storage.schemas import DERIVED, SCHEMAS
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.transaction import Transaction

TABLES = [name for name, schema in SCHEMAS.items() if "user_id" in schema.names]
SHOPPER = pc.coalesce(
    pc.field("user_id"), pc.field("anonymous_id")
)  # of an event, before logins are followed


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
        events, broken = lake.dataset("events"), _theirs_in_any_column(lake, erased)
        devices = distinct(events.to_batches(["anonymous_id"]), "anonymous_id")
        users = distinct(batch for table in TABLES for batch in lake.dataset(table).to_batches(["user_id"]))
        ids = erased.among(pa.concat_arrays([users, devices]))
        numbers = np.sort(events.to_table(["number"], SHOPPER.isin(ids))["number"].to_numpy())
        erase_events(lake, numbers, count_by("file_id", lake.dataset("rejected").filter(broken)))
        lake.delete("rejected", broken)
        # A guest whose login no night has taken in yet still has a history under their device's id.
        guests = pa.array(erase_guest_rows(home, lake, devices), pa.string())
        remove_derived_rows(lake, pc.field("user_id").isin(pa.concat_arrays([ids, guests])))
        lake.delete("changed_shoppers", SHOPPER.isin(pa.concat_arrays([ids, guests])))
        lake.commit.purged = len(erasures.erased_at)
    reset_usual_output(home)


def remove_derived_rows(lake: Transaction, theirs: pc.Expression) -> None:
    for table in DERIVED.keys() & TABLES:
        if f"{table}_index" in DERIVED:
            ShopperTable(lake, table).delete(theirs)
        elif not table.endswith("_index"):
            lake.delete(table, theirs)


def erase_guest_rows(home: Home, lake: Transaction, devices: pa.Array) -> list[str]:
    """Those on these devices that were an erased shopper's. Returns the devices that one was logged in on."""
    erasures = Erasures.load(home.store)
    if not erasures.logins or not (logins := erasures.logins_on(home.store, devices)):
        return []
    from nightfill.jobs.histories.guests import erased_guest_rows  # it loads Spark

    erase_events(lake, erased_guest_rows(home, lake, logins), Counter())
    return list(logins)


def _theirs_in_any_column(lake: Transaction, erased: Erased) -> pc.Expression:
    """A broken row may have its shopper where the time belongs."""
    rows = lake.dataset("rejected").to_table(["user_id", "timestamp"])
    ids = erased.among(pa.chunked_array([*rows["user_id"].chunks, *rows["timestamp"].chunks], pa.string()))
    return pc.field("user_id").isin(ids) | pc.field("timestamp").isin(ids)
