"""Starting Spark: a driver inside this process, or a session on a Spark Connect server."""

import atexit
import logging
import os
import shutil
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from pyspark.sql import SparkSession

from nightfill.errors import NightfillError, first_line
from nightfill.settings import Spark
from nightfill.storage.bucket import objects
from nightfill.storage.temporary import temporary_store

log = logging.getLogger(__name__)

# The tables depend on these, so spark.options may not change them.
REQUIRED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.ansi.enabled": "false",  # the histories' tie-break lets integers wrap around
}
# A running session takes these, as a shared server's must. Spark hands those with no prefix to Hadoop.
OF_A_SESSION = {
    "spark.sql.parquet.compression.codec": "zstd",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",  # we name files, so none is listed
    "parquet.page.verify-checksum.enabled": "true",
    "parquet.block.row.count.limit": "50000",  # so that a shard of shoppers reads little else
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}
# Far more calls than Java waits for, or its compilers spend most of a small night on Spark's planner.
COMPILE_AFTER = {
    "Tier3InvocationThreshold": 1000,
    "Tier3MinInvocationThreshold": 500,
    "Tier3CompileThreshold": 8000,
    "Tier4InvocationThreshold": 150_000,
    "Tier4MinInvocationThreshold": 20_000,
    "Tier4CompileThreshold": 400_000,
    "Tier4BackEdgeThreshold": 1_000_000,
}
OF_A_DRIVER = {
    "spark.app.name": "nightfill",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": (
        "-XX:+UseParallelGC "  # batch work needs throughput, not short pauses
        + "".join(f"-XX:{name}={calls} " for name, calls in COMPILE_AFTER.items())
        + f"-Dlog4j2.configurationFile={Path(__file__).with_name('spark_log.properties').as_uri()}"
    ),
}
PORTS = {"spark": 7077, "sc": 15002}

_connection = ExitStack()
atexit.register(_connection.close)


def start(settings: Spark) -> SparkSession:
    """On a cluster a task has run by the time that it returns, since Spark would wait for ever for room."""
    options = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in settings.options.items()
    }
    if fixed := sorted(options.keys() & REQUIRED.keys()):
        raise NightfillError(f"Nightfill's tables depend on {fixed[0]}. Take it out of spark.options.")
    if settings.address.startswith("local"):
        local = _driver(settings.address, settings.memory, **options)
        _pass_on_credentials(local.sparkContext.environment)
        return local

    def tried() -> SparkSession:
        if settings.is_connect:
            spark = _connect(settings, options)
        else:
            spark = _driver(settings.address, settings.memory, **options)
        spark.range(1, numPartitions=1).collect()
        return spark

    _check_port(settings)
    return _within_deadline(settings, tried)


def _pass_on_credentials(of_tasks: dict[str, str]) -> None:
    """Java keeps the environment that it started with, and a notebook may set credentials after that."""
    for name in objects.variables(of_tasks):
        del of_tasks[name]
    of_tasks.update(objects.variables())


def _check_port(settings: Spark) -> None:
    """Spark itself takes up to ten minutes to give up on a wrong address."""
    try:
        url = urlsplit(settings.address)
        if url.scheme in PORTS and "," not in url.netloc:  # of several masters, some may be down
            socket.create_connection((url.hostname, url.port or PORTS[url.scheme]), timeout=10).close()
    except (OSError, ValueError) as error:
        raise NightfillError(
            f"{settings.address} does not answer ({first_line(error)}). Start it, or correct spark.master."
        ) from None


def _within_deadline(settings: Spark, work: Callable[[], SparkSession]) -> SparkSession:
    outcome: Future[SparkSession] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # a pool's thread would keep the process alive
    if not wait([outcome], settings.wait_seconds).done:
        fix = "Give the server an executor" if settings.is_connect else "Lower spark.memory, add a worker"
        raise NightfillError(
            f"{settings.address} ran no task within {settings.wait_seconds} seconds, so it may have no room "
            f"for an executor. {fix}, or raise spark.wait_seconds."
        )
    if (error := outcome.exception()) and not isinstance(error, NightfillError):
        raise NightfillError(
            f"{settings.address} could not run a task ({first_line(error)}). Check spark.master, "
            "spark.options and the cluster's log."
        )
    return outcome.result()


def _connect(settings: Spark, options: dict[str, str]) -> SparkSession:
    """A new session each time, since a server closes one that lies idle, as it would during a training."""
    _connection.close()
    try:
        spark = SparkSession.builder.remote(settings.master or "").create()
    except ImportError as error:
        raise NightfillError(
            f"Spark Connect needs the extra `connect` ({first_line(error)}). Install Nightfill with it."
        ) from None
    _connection.callback(spark.stop)
    _connection.callback(spark.client.set_retry_policies, [])  # a server that is gone is not waited for
    # Exit handlers run last first, and the client's own would wait for such a server.
    atexit.unregister(_connection.close)
    atexit.register(_connection.close)
    for name, value in (OF_A_SESSION | options | REQUIRED).items():
        spark.conf.set(name, value)
    return spark


@cache
def _driver(master: str, memory: str, /, **own: str) -> SparkSession:
    find_java()
    logging.getLogger("py4j").setLevel(logging.WARNING)  # it logs each connection, even while Python exits
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # a cluster's workers may keep it elsewhere
    options = {"spark.master": master, "spark.driver.memory": memory, "spark.executor.memory": memory}
    if master.startswith("local"):
        os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
        options["spark.driver.host"] = options["spark.driver.bindAddress"] = "127.0.0.1"
        options["spark.sql.shuffle.partitions"] = str(8 * (os.cpu_count() or 1))
    options["spark.sql.warehouse.dir"] = working_folder = _working_folder()
    log.info("Starting Spark (%s)", master)
    environment = os.environ.copy()
    os.environ["SPARK_LOCAL_DIRS"] = working_folder  # only for the JVM to inherit
    try:
        _launch_java(options := OF_A_DRIVER | options | own)
        return SparkSession.builder.config(map=dict(OF_A_SESSION | options | REQUIRED)).getOrCreate()
    except Exception as error:
        cause = str(error).strip().splitlines()[:2]
        raise NightfillError(
            f"Spark did not start ({' '.join(cause)}). Check spark.master, spark.memory and Java (17+)."
        ) from None
    finally:
        del os.environ["SPARK_LOCAL_DIRS"]
        os.environ.update(environment)


def _launch_java(options: dict[str, str]) -> None:
    """Spark always loads an incubator module, and Java has no switch for the warning that this earns."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    def relay() -> None:
        with os.fdopen(reading, "rb") as lines:
            for line in (line for line in lines if b"Using incubator modules" not in line):
                os.write(2, line)

    if SparkContext._gateway:  # a notebook may have started its own
        return
    reading, writing = os.pipe()
    threading.Thread(target=relay, daemon=True).start()
    conf = SparkConf().setAll(list(options.items()))
    with os.fdopen(writing, "wb") as stderr:
        SparkContext(conf=conf, gateway=launch_gateway(conf, {"stderr": stderr}))  # type: ignore[no-untyped-call]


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
