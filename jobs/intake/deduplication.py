"""Storing each delivered row once, on Spark."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightfill.spark import read_parquet, write_parquet
from nightfill.storage.deliveries import Delivery
from nightfill.storage.holdings import Holdings
from nightfill.storage.schemas import HOLDINGS, SCHEMAS
from nightfill.storage.transaction import Transaction

STORED = -1  # the place of a row that the lake has already
PAIRS = pa.schema({"place": pa.int32(), "number": pa.int64(), "is_shared": pa.bool_()})


def add_distinct(
    lake: Transaction, table: str, arrived: DataFrame, deliveries: list[Delivery], nearby: pc.Expression
) -> Holdings:
    """Add the rows that the table lacks, and return what the deliveries that `arrived` hold of it.

    Each row has its delivery's `place`. Only stored rows that are `nearby` can equal one of them.
    """
    spark, schema = arrived.sparkSession, SCHEMAS[table]
    key, overlapping = schema.names[1:], lake.parts(table, nearby)
    days = [
        pc.min_max(rows["day"])
        for rows in lake.dataset(table, overlapping).to_batches(["day"], nearby)
        if rows
    ]
    stored = read_parquet(spark, lake.files(table, overlapping), schema, nearby)
    if known := [day.as_py() for extremes in days for day in extremes.values() if day.is_valid]:
        stored = stored.where(F.col("day").between(min(known), max(known)) | F.col("day").isNull())
    copies = arrived.unionByName(stored.drop("number").withColumn("place", F.lit(STORED)))
    distinct = copies.groupBy(*key).agg(F.min("place").alias("place"), F.max("place").alias("last"))
    # In this order a delivery, or a later one that repeats some of its days, holds few ranges of numbers.
    new = distinct.where(F.col("place") != STORED).sortWithinPartitions("place", "day")
    number = (F.monotonically_increasing_id() + lake.commit.next_number).alias("number")
    folder = lake.new_folder(table)
    write_parquet(
        new.select(number, *key, "place", (F.col("last") != F.col("place")).alias("is_shared")),
        lake.store,
        folder,
    )
    part = lake.add(table, folder)
    pairs = ds.dataset(lake.files(table, [part]), PAIRS, "parquet", lake.store.filesystem)
    holdings = _holdings(pairs, deliveries)
    lake.commit.next_number = int(holdings.bounds[1].max(initial=lake.commit.next_number))
    if overlapping or pairs.count_rows(filter=pc.field("is_shared")):
        every = stored.unionByName(read_parquet(spark, lake.files(table, [part]), schema))
        holdings = _holdings_of_copies(lake, arrived, every, deliveries)
    if not pairs.count_rows():
        lake.drop(table, [part])
    return holdings


def _holdings_of_copies(
    lake: Transaction, arrived: DataFrame, stored: DataFrame, deliveries: list[Delivery]
) -> Holdings:
    same = [arrived[name].eqNullSafe(stored[name]) for name in stored.columns if name != "number"]
    pairs = arrived.join(stored, same, "inner").select("place", "number")
    in_order = pairs.repartition(F.shiftright("number", 16)).sortWithinPartitions("place", "number")
    with lake.store.scratch() as folder:
        write_parquet(in_order, lake.store, folder)
        files = [info.path for name, info in lake.store.list(folder).items() if name.endswith(".parquet")]
        return _holdings(ds.dataset(files, PAIRS, "parquet", lake.store.filesystem), deliveries)


def _holdings(pairs: ds.Dataset, deliveries: list[Delivery]) -> Holdings:
    file_ids = pa.array([delivery.file_id for delivery in deliveries])
    batches = pairs.to_batches(["place", "number"], batch_size=2**22)
    found = [Holdings.from_pairs(file_ids, *map(np.asarray, batch.columns)).ranges for batch in batches]
    return Holdings(pa.concat_tables([HOLDINGS.empty_table(), *found]))
