"""Spark as the jobs use it: a session, tasks in Python, and the lake's tables as DataFrames.

Nothing here needs a `sparkContext` on a cluster, since Spark Connect has none.
"""

import pickle
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BinaryType

from nightfill import spark_bucket
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.settings import Database, Serve, Spark
from nightfill.spark_start import start
from nightfill.storage.address import BucketPath, parse_address
from nightfill.storage.store import Store


def session(home: Home) -> SparkSession:
    """It may end the one that it gave before, so use no DataFrame across two calls."""
    spark_bucket.require_extra(home.root)
    return start(home.settings.spark)


def run_tasks[T](spark: SparkSession, work: Callable[[int], T], count: int) -> list[T]:
    """`work(0)` to `work(count - 1)`, each as a task. The driver gathers the results, so keep them small."""

    def run(numbers: pa.Array) -> pa.Array:
        return pa.array([pickle.dumps(work(number)) for number in numbers.to_pylist()], pa.binary())

    task = arrow_udf(run, BinaryType())  # type: ignore[call-overload]  # mapInArrow would need pandas
    rows = spark.range(count, numPartitions=count).select("id", task("id")).collect()
    return [pickle.loads(result) for _, result in sorted(rows)]


def task_slots(spark: SparkSession) -> int:
    """Spark's default parallelism, which is the number of partitions that it gives a range."""
    if isinstance(spark, SparkSession):
        return spark.sparkContext.defaultParallelism
    last = spark.range(100_000).select(F.spark_partition_id().alias("part")).agg(F.max("part"))
    return 1 + last.collect()[0][0]


def without_secrets(home: Home) -> Home:
    """The home as executors get it."""
    blank = {"database": Database(), "serve": Serve(), "spark": Spark(master=home.settings.spark.address)}
    blank["input"] = home.settings.input.model_copy(update={"sql": {}})
    return replace(home, settings=home.settings.model_copy(update=blank))


def read_parquet(
    spark: SparkSession, files: Sequence[str], schema: pa.Schema, needed: pc.Expression | None = None
) -> DataFrame:
    """The files as one DataFrame, which is empty if there are none. Rows not `needed` may be left out."""
    if files and isinstance(parse_address(files[0]), BucketPath):
        return spark_bucket.read(spark, files, schema, needed)
    return spark.read.schema(from_arrow_schema(schema)).parquet(*map(_literal, files))


def write_parquet(rows: DataFrame, store: Store, folder: str) -> None:
    if isinstance(store.address, BucketPath):
        spark_bucket.write(rows, store.address / folder)
    else:
        rows.write.mode("append").parquet(f"file://{store.path(folder)}")


def _literal(path: str) -> str:
    """Spark takes the paths that it reads for glob patterns."""
    escaped = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)
    if escaped != path and ":" in escaped:
        raise NightfillError(f"Spark cannot read {path}, for its colon and brackets. Rename the folder.")
    return f"file://{escaped}"
