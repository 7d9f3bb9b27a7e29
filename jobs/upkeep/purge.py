"""Bringing a home in line with the erasure list."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.accounting import erase_events
from nightfill.jobs.monitoring.vitals import reset_usual_output
from nightfill.storage.erasures import Erased, Erasures, Login
from nightfill.storage.scans import count_by, distinct
from nightfill.storage.schemas import (
    CHANGED,
    DERIVED,
    DEVICE,
    IS_REVERSAL,
    ITEM,
    NUMBER,
    ORDER,
    SCHEMAS,
    SHOPPER,
    USER,
)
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
    for name in filter(None, (export.name_in_home for export in home.settings.exports)):
        home.store.delete(name)
    with home.lake.transaction(grace=False) as lake:
        events, broken = lake.dataset("events"), _theirs_in_any_column(lake, erased)
        devices = distinct(events.to_batches(["anonymous_id"]), "anonymous_id")
        users = distinct(batch for table in TABLES for batch in lake.dataset(table).to_batches(["user_id"]))
        ids = erased.among(pa.concat_arrays([users, devices]))
        rejected = count_by("file_id", lake.dataset("rejected").filter(broken))
        lake.delete("rejected", broken)
        _erase(lake, SHOPPER.isin(ids), rejected)
        _remove_shoppers(lake, ids)
        erase_guest_rows(home, lake, erasures.logins_on(home.store, devices))
        lake.commit.purged = len(erasures.erased_at)
    reset_usual_output(home)


def remove_derived_rows(lake: Transaction, theirs: pc.Expression) -> None:
    for table in DERIVED.keys() & TABLES:
        if f"{table}_index" in DERIVED:
            ShopperTable(lake, table).delete(theirs)
        elif not table.endswith("_index"):
            lake.delete(table, theirs)


def erase_guest_rows(home: Home, lake: Transaction, logins: set[Login]) -> None:
    """Those that join these logins of erased shoppers."""
    if not logins:
        return
    from nightfill.jobs.histories.guests import erased_guest_rows  # it loads Spark

    if len(numbers := erased_guest_rows(home, lake, logins)):
        _erase(lake, NUMBER.isin(numbers), Counter())


def _erase(lake: Transaction, theirs: pc.Expression, rejected: Counter[str]) -> None:
    """With the returns of their orders. The next night rewrites whoever shared a device or an order."""
    gone = lake.dataset("events").to_table(["anonymous_id", "order_id", "item_id"], theirs)
    devices, orders, items = (pc.unique(column).drop_null() for column in gone.columns)
    of_others = ORDER.isin(orders) & ~theirs & (pc.field("event") == "purchase")
    orphaned = ORDER.isin(orders) & ~ORDER.isin(
        pc.unique(lake.dataset("events").to_table(["order_id"], of_others)[0])
    )
    theirs |= orphaned & IS_REVERSAL & (ITEM.isin(items) | ITEM.is_null())
    erase_events(lake, np.sort(lake.dataset("events").to_table(["number"], theirs)[0].to_numpy()), rejected)
    # A guest whose login no night has taken in yet still has a history under their device's id.
    namesakes = lake.dataset("events").to_table(["user_id"], USER.isin(devices))[0].combine_chunks()
    _remove_shoppers(lake, devices.filter(pc.invert(pc.is_in(devices, namesakes))))
    lake.delete("changed_shoppers", DEVICE.isin(devices) & USER.is_null())
    if others := lake.dataset("events").to_table(CHANGED.names, DEVICE.isin(devices) | ORDER.isin(orders)):
        lake.append("changed_shoppers", others.group_by(CHANGED.names).aggregate([]))


def _remove_shoppers(lake: Transaction, ids: pa.Array) -> None:
    if ids:
        remove_derived_rows(lake, USER.isin(ids))
        lake.delete("draws", USER.isin(ids))


def _theirs_in_any_column(lake: Transaction, erased: Erased) -> pc.Expression:
    """A broken row may have its shopper where the time belongs."""
    rows = lake.dataset("rejected").to_table(["user_id", "timestamp"])
    ids = erased.among(pa.chunked_array([*rows["user_id"].chunks, *rows["timestamp"].chunks], pa.string()))
    return pc.field("user_id").isin(ids) | pc.field("timestamp").isin(ids)
