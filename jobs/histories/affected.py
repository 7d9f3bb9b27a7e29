"""Whose histories some new or removed events change, and which events it takes to write those anew."""

from collections.abc import Iterator
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from nightfill.storage.scans import distinct
from nightfill.storage.schemas import DEVICE, IS_REVERSAL, ORDER, USER
from nightfill.storage.snapshot import Snapshot


def affected_shoppers(lake: Snapshot, day: date) -> pa.Array:
    """By new events through the day, by events that waited for it, or by events that were removed."""
    events, due = lake.dataset("events"), pc.field("day") <= day
    if night := lake.commit.night:
        due &= (pc.field("number") >= night.events_below) | (pc.field("day") > night.day)
    changed = [events.filter(due), lake.dataset("changed_shoppers")]
    on_devices = list(changed)
    # A return goes to whoever placed its order, and a guest's rows to whoever logs in on the device.
    reversed_orders = _distinct("order_id", events.filter(IS_REVERSAL), changed[1])
    if orders := _distinct("order_id", *(rows.filter(ORDER.isin(reversed_orders)) for rows in changed)):
        changed.append(lines := events.filter(ORDER.isin(orders)))
        on_devices.append(lines.filter(USER.is_null()))
    if devices := _distinct("anonymous_id", *on_devices):
        changed.append(events.filter(DEVICE.isin(devices)))
    return pc.unique(pa.chunked_array([_distinct("user_id", *changed), devices]))


def events_of(lake: Snapshot, shoppers: pa.Array, day: date) -> Iterator[pa.RecordBatch]:
    """Their own, all on their devices, and all of their orders that a return or a cancellation names."""
    events, theirs = lake.dataset("events").filter(pc.field("day") <= day), USER.isin(shoppers)
    if lake.parts("events", DEVICE.is_valid()):
        theirs |= DEVICE.isin(shoppers) | DEVICE.isin(_distinct("anonymous_id", events.filter(theirs)))
    if reversed_orders := _distinct("order_id", events.filter(IS_REVERSAL)):
        theirs |= ORDER.isin(_distinct("order_id", events.filter(theirs & ORDER.isin(reversed_orders))))
    yield from events.to_batches(filter=theirs)


def _distinct(column: str, *tables: ds.Dataset) -> pa.Array:
    stated = pc.field(column).is_valid()  # Parquet's statistics then skip a column that is never filled
    return distinct((batch for rows in tables for batch in rows.to_batches([column], stated)), column)
