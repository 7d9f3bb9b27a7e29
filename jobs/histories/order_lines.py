"""One order line is one purchase, however often it is delivered."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nightfill.storage.schemas import DECIMALS, LINE_KEY


def added_up(arrived: DataFrame) -> DataFrame:
    """Within each delivery: identical lines count once, and others add up at their weighted mean price."""
    line = ["place", *LINE_KEY, "currency", "instant"]
    earliest = F.min("occurred_at").alias("occurred_at"), F.min("day").alias("day")
    rows = arrived.withColumn("instant", _instant()).repartition("user_id", "anonymous_id", "item_id")
    different = rows.groupBy(*line, "quantity", "price").agg(*earliest)
    priced = F.sum(F.when(F.col("price").isNotNull(), F.col("quantity")))
    price = F.coalesce(F.sum(F.col("quantity") * F.col("price")) / priced, F.avg("price"))
    amounts = F.round(F.sum("quantity"), DECIMALS).alias("quantity"), F.round(price, DECIMALS).alias("price")
    return different.groupBy(*line).agg(*earliest, *amounts).drop("instant")


def one_row_a_line(rows: DataFrame) -> DataFrame:
    """Between deliveries: the largest quantity counts, at the earliest time."""
    line = Window.partitionBy(*LINE_KEY, "instant")
    line = line.orderBy(*map(F.desc, ("quantity", "price", "currency")))
    whole = line.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    day, known_from = F.min("day").over(whole), F.min(F.coalesce("known_from", "day")).over(whole)
    earliest = {
        "occurred_at": F.min("occurred_at").over(whole),
        "day": day,
        "known_from": F.when(known_from > day, known_from),
    }
    rows = rows.withColumn("instant", _instant()).repartition("user_id")
    return (
        rows.withColumns(earliest | {"copy": F.row_number().over(line)})
        .where("copy = 1")
        .drop("copy", "instant", "number")
    )


def with_owners(rows: DataFrame) -> DataFrame:
    """A return that names an order goes to whoever placed it, and so does a cancellation with no shopper."""
    event, user, item = map(F.col, ("event", "user_id", "item_id"))
    seeks_owner = F.col("order_id").isNotNull() & ((event == "return") | user.isNull())
    named = rows.where(seeks_owner).select("order_id")
    lines = rows.where(event.isin("purchase", "cancel") & user.isNotNull()).join(
        named, "order_id", "left_semi"
    )
    orders = lines.groupBy("order_id").agg(F.collect_set(F.struct("user_id", "item_id")).alias("lines"))
    # Another shopper's order must have the item: a credit note may share its number with an invoice.
    owners = F.array_distinct(F.filter("lines", lambda line: item.isNull() | (line.item_id == item)).user_id)
    stays = F.col("lines").isNull() | F.array_contains(F.col("lines").user_id, user) | (F.size(owners) == 0)
    moved = rows.where(seeks_owner).join(orders, "order_id", "left_outer")
    moved = moved.withColumn("user_id", F.explode(F.when(stays, F.array(user)).otherwise(owners))).drop(
        "lines"
    )
    return rows.where(~seeks_owner).unionByName(moved).where(user.isNotNull())


def _instant() -> Column:
    """What else tells one line from another. Returns at different times add up."""
    is_ordered = F.col("order_id").isNotNull() & F.col("event").isin("purchase", "cancel")
    return F.when(~is_ordered, F.col("occurred_at"))
