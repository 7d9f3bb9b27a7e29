"""Each shopper's events in order, cut into daily sessions. Everything else follows this order."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nightfill.home import Home
from nightfill.models.data.interactions import KINDS
from nightfill.spark import read_parquet, session, write_parquet
from nightfill.storage.scans import distinct_shoppers
from nightfill.storage.schemas import EVENTS, HISTORIES, SHOPPERS
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.transaction import Transaction


def update_histories(home: Home, lake: Transaction, day: date) -> int:
    """Rewrite, through `day`, those of the shoppers whose events have changed. Returns how many they are."""
    if not len(shoppers := _changed_shoppers(lake, day)):
        return 0
    spark, table = session(home), ShopperTable(lake, "histories")
    events = read_parquet(spark, lake.files("events"), EVENTS).where(F.col("day") <= day)
    if lake.parts("histories"):
        listed = lake.append("changed_shoppers", pa.table([shoppers], SHOPPERS))
        events = events.join(
            read_parquet(spark, lake.files("changed_shoppers", [listed]), SHOPPERS), "user_id", "left_semi"
        )
    write_parquet(
        histories(events).select(*HISTORIES.names), lake.store, folder := lake.new_folder("histories")
    )
    part = lake.add("histories", folder)
    written = lake.dataset("histories", [part]).to_table(["user_id"], pc.field("position") == 1)
    table.update(part, written.append_column("basis", pa.nulls(len(written), pa.string())), stale=shoppers)
    lake.drop("changed_shoppers")
    return len(shoppers)


def histories(events: DataFrame) -> DataFrame:
    """Number each shopper's events. A session's first carries its size and the previous day."""
    kind = F.array_position(F.lit(list(KINDS)), F.col("event"))
    in_order = Window.partitionBy("user_id").orderBy("day", "occurred_at", _tie_break(), "item_id", kind)
    numbered = events.withColumns(
        {"position": F.row_number().over(in_order), "previous_day": F.lag("day").over(in_order)}
    )
    opens_session = ~F.col("day").eqNullSafe(F.col("previous_day"))
    size = F.count("*").over(Window.partitionBy("user_id", "day")).cast("int")
    return numbered.withColumns(
        {
            "session_events": F.when(opens_session, size),
            "previous_day": F.when(opens_session, F.col("previous_day")),
        }
    )


def _tie_break() -> Column:
    """Pseudo-random (SplitMix64): an order by id would leak into what the models learn and are scored on."""
    bits = F.shiftleft(F.crc32("user_id"), 32) + F.crc32("item_id")
    for shift, factor in ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1)):
        bits = bits.bitwiseXOR(F.shiftrightunsigned(bits, shift)) * factor
    return F.shiftrightunsigned(bits, 11)


def _changed_shoppers(lake: Transaction, day: date) -> pa.Array:
    """Those with new events through the day, with events that waited for it, or with events removed."""
    due = pc.field("day") <= day
    if night := lake.commit.night:
        due &= (pc.field("number") >= night.events_below) | (pc.field("day") > night.day)
    scans = (lake.dataset("events").filter(due), lake.dataset("changed_shoppers"))
    return distinct_shoppers(batch for rows in scans for batch in rows.to_batches(columns=["user_id"]))
