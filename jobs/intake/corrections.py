"""A new version of a file that lacks some events of the one before may be meant to correct it."""

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.storage.deliveries import Delivery
from nightfill.storage.holdings import Holdings
from nightfill.storage.snapshot import Snapshot

LINE = ["user_id", "anonymous_id", "item_id", "order_id"]


def note_corrections(lake: Snapshot, new: list[Delivery]) -> bool:
    """Sets `lacks` where a delivery covers all the days of its file's previous version. Whether any does."""
    new_ids = {delivery.file_id for delivery in new}
    latest = {d.path: d for d in lake.deliveries if d.is_loaded_log and d.file_id not in new_ids}
    for delivery in (delivery for delivery in new if delivery.is_loaded_log and delivery.path in latest):
        earlier = latest[delivery.path]
        days = [delivery.first_day, earlier.first_day, earlier.last_day, delivery.last_day]
        if days == sorted(filter(None, days)) and (count := _count_lacking(lake, earlier, delivery)):
            delivery.lacks = earlier.file_id, count
    return any(delivery.lacks for delivery in new)


def _count_lacking(lake: Snapshot, earlier: Delivery, later: Delivery) -> int:
    """An order line that is only cancelled now, or has another quantity, is not lacking."""
    holdings = Holdings.of(lake, "events")
    was, now = holdings.held_by([earlier.file_id]), holdings.held_by([later.file_id])
    if not len(dropped := was.beyond(now)):
        return 0
    old, new = (
        lake.dataset("events").to_table(LINE, pc.field("number").isin(n)) for n in (dropped, now.beyond(was))
    )
    old, new = (pa.table([column.fill_null("") for column in rows.columns], LINE) for rows in (old, new))
    return len(old.join(new.filter(pc.field("order_id") != ""), LINE, join_type="left anti"))
