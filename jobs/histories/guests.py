"""A guest who logs in is one shopper. A row with both ids is a login on that device."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nightfill.home import Home
from nightfill.spark import session
from nightfill.storage.erasures import Login
from nightfill.storage.holdings import Numbers
from nightfill.storage.snapshot import Snapshot

ERASED = "\0"  # in place of an erased shopper, whom no id can equal


def with_shoppers(events: DataFrame) -> DataFrame:
    """Every guest row gets its `user_id`, and each pair of shopper and device one `login` row, its latest."""
    has_device = F.col("anonymous_id").isNotNull()
    logins = events.where(has_device & F.col("user_id").isNotNull()).groupBy("user_id", "anonymous_id")
    latest = logins.agg(F.max("occurred_at").alias("occurred_at"), F.max("day").alias("day"))
    rows = _assigned(events.where(has_device)).where("event != 'login'").drop("anonymous_id")
    rows = rows.unionByName(events.where(~has_device), allowMissingColumns=True)
    return rows.unionByName(latest.withColumn("event", F.lit("login")), allowMissingColumns=True)


def erased_guest_rows(home: Home, lake: Snapshot, logins: set[Login]) -> Numbers:
    """The events that would join one of these logins of shoppers who were erased."""
    columns = ["number", "user_id", "anonymous_id", "occurred_at", "day"]
    rows = lake.dataset("events").to_table(
        columns, pc.field("anonymous_id").isin({device for device, _ in logins})
    )
    gone = [{"user_id": ERASED, "anonymous_id": device, "occurred_at": at} for device, at in logins]
    rows = pa.concat_tables([rows, pa.Table.from_pylist(gone, rows.schema)])
    every = session(home).createDataFrame(rows.combine_chunks())  # Spark stops reading at an empty chunk
    theirs = _assigned(every).where(F.col("user_id") == ERASED).select("number").dropna()
    return np.sort(np.asarray(theirs.toArrow()["number"], np.int64))


def _assigned(rows: DataFrame) -> DataFrame:
    """A guest row joins the next login on its device, else the last one, else it is its device's own.

    Where it took a later day's login to tell, `known_from` is that day.
    """
    user = F.col("user_id")
    device, login = Window.partitionBy("anonymous_id"), F.when(user.isNotNull(), F.struct("user_id", "day"))
    so_far = Window.unboundedPreceding, Window.currentRow
    previous = F.last(user, True).over(device.orderBy("occurred_at", "user_id").rowsBetween(*so_far))
    following = F.last(login, True).over(
        device.orderBy(F.desc("occurred_at"), F.desc("user_id")).rowsBetween(*so_far)
    )
    is_news = user.isNull() & ~following.user_id.eqNullSafe(previous) & (following.day > F.col("day"))
    shopper = F.coalesce(user, following.user_id, previous, F.col("anonymous_id"))
    return rows.withColumns({"user_id": shopper, "known_from": F.when(is_news, following.day)})
