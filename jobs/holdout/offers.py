"""What each group was offered. It is counted by item, so it names nobody and grows slowly."""

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.storage.schemas import USER
from nightfill.storage.transaction import Transaction

KEYS = ["list", "item_id"]


def record_offers(home: Home, lake: Transaction) -> None:
    """Of tonight's lists, in place of any from an earlier run of the same day."""
    settings, night = home.settings.experiment, lake.night
    lake.delete("offers", pc.field("day") == night.day)
    if not settings.holdout:
        return
    assignments, offers = lake.dataset("assignments"), []
    for group in ("control", "treated"):
        shoppers = assignments.to_table(["user_id"], pc.field("assigned_to") == group)[0].combine_chunks()
        if batches := [
            pa.table(batch).group_by(KEYS).aggregate([([], "count_all")])
            for batch in lake.dataset("recommendations").to_batches(KEYS, USER.isin(shoppers))
        ]:
            rows = pa.concat_tables(batches).group_by(KEYS).aggregate([("count_all", "sum")])
            facts = {"experiment": settings.name, "day": night.day, "assigned_to": group}
            for name, value in (facts | {"model_version": night.bundle}).items():
                rows = rows.append_column(name, pa.repeat(value, len(rows)))
            offers.append(rows.rename_columns({"count_all_sum": "shoppers"}))
    lake.append("offers", offers)
    lake.merge_small_parts("offers")
