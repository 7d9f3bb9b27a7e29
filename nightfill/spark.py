"""One Spark session per process, and the lake's tables as DataFrames."""

import atexit
import logging
import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from nightfill import spark_bucket
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.storage.address import BucketPath, parse_address
from nightfill.storage.store import Store
from nightfill.storage.temporary import temporary_store

log = logging.getLogger(__name__)

COMMON = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.ansi.enabled": "false",  # the histories' tie-break lets integers wrap around
    "spark.sql.parquet.compression.codec": "zstd",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",  # we name files, so none is listed
    "spark.hadoop.parquet.page.verify-checksum.enabled": "true",
    "spark.hadoop.parquet.block.row.count.limit": "50000",  # so that a shard of shoppers reads little else
    "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    "spark.driver.extraJavaOptions": (
        "-XX:+UseParallelGC "  # batch work needs throughput, not short pauses
        f"-Dlog4j2.configurationFile={Path(__file__).with_name('spark_log.properties').as_uri()}"
    ),
}


def session(home: Home) -> SparkSession:
    return _start(home.settings.spark.master or "local[*]", home.settings.spark.memory)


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


@cache
def _start(master: str, memory: str) -> SparkSession:
    find_java()
    logging.getLogger("py4j").setLevel(logging.WARNING)  # it logs each connection, even while Python exits
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # a cluster's workers may keep it elsewhere
    options = {**COMMON, "spark.driver.memory": memory, "spark.executor.memory": memory}
    if master.startswith("local"):
        os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
        options["spark.driver.host"] = options["spark.driver.bindAddress"] = "127.0.0.1"
        options["spark.sql.shuffle.partitions"] = str(8 * (os.cpu_count() or 1))
    options["spark.sql.warehouse.dir"] = working_folder = _working_folder()
    log.info("Starting Spark (%s)", master)
    environment = os.environ.copy()
    os.environ["SPARK_LOCAL_DIRS"] = working_folder  # only for the JVM to inherit
    try:
        return (
            SparkSession.builder.master(master).appName("nightfill").config(map=dict(options)).getOrCreate()
        )
    except Exception as error:
        cause = str(error).strip().splitlines()[:2]
        raise NightfillError(
            f"Spark did not start ({' '.join(cause)}). Check spark.master, spark.memory and Java (17+)."
        ) from None
    finally:
        del os.environ["SPARK_LOCAL_DIRS"]
        os.environ.update(environment)


def _working_folder() -> str:
    """Closed to others. If this process is killed, the next step deletes it."""
    store, until_exit = temporary_store(), ExitStack()
    atexit.register(until_exit.close)
    return store.path(until_exit.enter_context(store.scratch()))


def find_java() -> None:
    private = Path(sys.prefix) / "tools" / "lib" / "jvm"  # there only if the machine's is missing or too old
    if (private / "bin" / "java").exists():
        os.environ["JAVA_HOME"] = str(private)
    elif "JAVA_HOME" not in os.environ and not shutil.which("java"):
        raise NightfillError(
            "Spark needs Java 17 or newer, and there is none. "
            "Install it with `sudo apt-get install default-jre-headless`, or set JAVA_HOME."
        )
