"""Bringing the table `histories` up to a day."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightfill.home import Home
from nightfill.jobs.histories.affected import affected_shoppers, events_of
from nightfill.jobs.histories.guests import with_shoppers
from nightfill.jobs.histories.order_lines import one_row_a_line, with_owners
from nightfill.jobs.histories.reversals import with_reversals_applied
from nightfill.jobs.histories.sessions import in_sessions
from nightfill.jobs.histories.split_lines import may_have_split_lines
from nightfill.spark import read_parquet, session, write_parquet
from nightfill.storage.schemas import EVENTS, HAS_LINE_DETAILS, IS_ACTIVITY, LINE, SHOPPERS
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.transaction import Transaction


def update_histories(home: Home, lake: Transaction, day: date) -> int:
    """Rewrite, through `day`, those of the shoppers whose events have changed. Returns how many they are."""
    if not len(shoppers := affected_shoppers(lake, day)):
        return 0
    spark, parts, scratch = session(home), lake.parts("events"), []
    if lake.parts("histories"):
        parts = scratch = [lake.write("events", events_of(lake, shoppers, day))]
    rows = _settled(
        read_parquet(spark, lake.files("events", parts), EVENTS).where(F.col("day") <= day),
        lake.dataset("events", parts),
    )
    if scratch:  # their events come with some of others', which only say whose an order or a device is
        listed = lake.write("changed_shoppers", pa.table([shoppers], SHOPPERS))
        rows = rows.join(
            read_parquet(spark, lake.files("changed_shoppers", [listed]), SHOPPERS), "user_id", "left_semi"
        )
    folder = lake.new_folder("histories")
    write_parquet(in_sessions(rows), lake.store, folder)
    part = lake.add("histories", folder)
    written = lake.dataset("histories", [part]).to_table(["user_id"], pc.field("position") == 1)
    written = written.append_column("basis", pa.nulls(len(written), pa.string()))
    ShopperTable(lake, "histories").update(part, written, stale=shoppers)
    lake.drop("changed_shoppers")
    return len(shoppers)


def _settled(rows: DataFrame, stored: ds.Dataset) -> DataFrame:
    """Each pass is skipped where it could change nothing, and with it the columns that it would fill."""

    def has(rows: pc.Expression) -> bool:
        return bool(stored.scanner([], rows).head(1).num_rows)

    has_guests, has_reversals = has(pc.field("anonymous_id").is_valid()), has(~IS_ACTIVITY)
    if not (has_guests or has_reversals or may_have_split_lines(stored)):
        details = LINE if has(HAS_LINE_DETAILS) else ["quantity"]
        return rows.select("user_id", "item_id", "event", "occurred_at", "day", *details)
    rows = with_shoppers(rows) if has_guests else rows.withColumn("known_from", F.lit(None).cast("date"))
    if not has_reversals:
        return one_row_a_line(rows)
    # These passes read their rows several times over, which would multiply the work before them.
    rows = with_owners(rows.localCheckpoint() if has_guests else rows)
    return with_reversals_applied(one_row_a_line(rows).localCheckpoint())
