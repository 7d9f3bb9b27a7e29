"""Each shopper's rows in order, cut into daily sessions. Everything else follows this order."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nightfill.storage.schemas import KINDS


def in_sessions(rows: DataFrame) -> DataFrame:
    """Number each shopper's rows. A session's first event carries its size and the previous session's day."""
    kind = F.array_position(F.lit(list(KINDS)), F.col("event"))
    rest = [name for name in ("event", "order_id", "anonymous_id") if name in rows.columns]
    in_order = Window.partitionBy("user_id").orderBy(
        "day", "occurred_at", _tie_break(), "item_id", kind, *rest
    )
    stands = (kind > 0) & F.col("undone_on").isNull() if "undone_on" in rows.columns else kind > 0
    previous_day = F.max(F.when(stands, F.col("day"))).over(
        in_order.rowsBetween(Window.unboundedPreceding, -1)
    )
    numbered = rows.withColumns({"position": F.row_number().over(in_order), "previous_day": previous_day})
    opens_session = stands & ~F.col("day").eqNullSafe(F.col("previous_day"))
    size = F.count_if(stands).over(Window.partitionBy("user_id", "day")).cast("int")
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
