"""Every row is accounted for: rows_read = kept + duplicate + filtered + rejected."""

from nightfill.storage.deliveries import Delivery
from nightfill.storage.holdings import Holdings
from nightfill.storage.transaction import Transaction


def recount(lake: Transaction, deliveries: list[Delivery]) -> None:
    """Save the deliveries. An event is kept in the first that holds it, and a duplicate elsewhere."""
    logs = [delivery for delivery in deliveries if delivery.is_loaded_log]
    kept = Holdings.of(lake, "events").firsts([delivery.file_id for delivery in logs])
    for delivery in logs:
        delivery.kept = kept[delivery.file_id]
        delivery.duplicate = delivery.rows_read - delivery.filtered - delivery.rejected - delivery.kept
    lake.save_deliveries(deliveries)
