"""Every row is accounted for: rows_read = kept + duplicate + filtered + rejected."""

from collections import Counter

import pyarrow.compute as pc

from nightfill.storage.deliveries import Delivery
from nightfill.storage.erasures import REASON
from nightfill.storage.holdings import Holdings, Numbers
from nightfill.storage.transaction import Transaction


def recount(lake: Transaction, deliveries: list[Delivery]) -> None:
    """Save the deliveries. An event is kept in the first that holds it, and a duplicate elsewhere."""
    logs = [delivery for delivery in deliveries if delivery.is_loaded_log]
    kept = Holdings.of(lake, "events").firsts([delivery.file_id for delivery in logs])
    for delivery in logs:
        delivery.kept = kept[delivery.file_id]
        delivery.duplicate = delivery.rows_read - delivery.filtered - delivery.rejected - delivery.kept
    lake.save_deliveries(deliveries)


def erase_events(lake: Transaction, numbers: Numbers, rejected: Counter[str]) -> None:
    """These events, and so many of each delivery's rejected rows, count as filtered from now on."""
    holdings = Holdings.of(lake, "events")
    if not (erased := holdings.count(numbers) + rejected):
        return
    for delivery in (delivery for delivery in lake.deliveries if erased[delivery.file_id]):
        rows = erased[delivery.file_id]
        delivery.filtered_by_reason[REASON] = delivery.filtered_by_reason.get(REASON, 0) + rows
        delivery.filtered += rows
        delivery.rejected -= rejected[delivery.file_id]
    lake.delete("events", pc.field("number").isin(numbers))
    lake.replace("events_holdings", holdings.without(numbers).ranges)
    recount(lake, lake.deliveries)
