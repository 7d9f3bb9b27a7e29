"""Run a night of a simulated shop on a standalone master with two workers on loopback, and locally.

One worker is killed, with its executor, while gaps are being filled. The tables must come out the same.

Run: python -m benchmarks.cluster
"""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.homes import ask, checksum_query, command, copy_of, scratch, trained_home
from nightfill.simulation import Shop

SHOP = Shop(shoppers=8000, days=90)
TRAINED_ON = 15_000  # events
# Confidences and scores may differ in their last bit with the number of threads.
TABLES = checksum_query(
    "observed_history",
    "(SELECT user_id, position, item_id, gap_end FROM fills)",
    "(SELECT user_id, rank, item_id, reason FROM recommendations)",
)
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def daemon(name: str, *arguments: object) -> Iterator[subprocess.Popen]:
    program = [
        Path(sys.executable).with_name("spark-class"),
        f"org.apache.spark.deploy.{name.lower()}.{name}",
    ]
    options = ["--host", "127.0.0.1", "--webui-port", "0", *map(str, arguments)]
    with subprocess.Popen(program + options, start_new_session=True, **QUIET) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process: subprocess.Popen) -> None:
    """With all that it started. Spark's Python workers leave its process group."""
    with suppress(psutil.NoSuchProcess):
        for member in [parent := psutil.Process(process.pid), *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)


def runs_a_model(worker: subprocess.Popen) -> bool:
    for child in psutil.Process(worker.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if child.name() != "java" and any("libtorch" in part.path for part in child.memory_maps()):
                return True
    return False


def main() -> None:
    os.environ |= {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": sys.executable,
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    master = f"spark://127.0.0.1:{port}"
    with scratch() as folder, ExitStack() as stack:
        events = pa.concat_tables(SHOP.logs())
        local = trained_home(folder / "local", events[:TRAINED_ON], SHOP.last_day)
        pq.write_table(events, local.inbox / "everyone.parquet")
        spread = copy_of(local, folder / "cluster", "lake")
        subprocess.run(command(local, "nightly", "--day", SHOP.last_day), check=True, **QUIET)

        stack.enter_context(daemon("Master", "--port", port))
        workers = [
            stack.enter_context(daemon("Worker", "-c", 1, "-m", "1g", "-d", folder / f"work-{n}", master))
            for n in range(2)
        ]
        settings = {"NIGHTFILL_SPARK__MASTER": master, "NIGHTFILL_SPARK__MEMORY": "1g"}
        arguments = command(spread, "nightly", "--day", SHOP.last_day)
        with subprocess.Popen(arguments, env=os.environ | settings) as night:
            while not all(map(runs_a_model, workers)) and night.poll() is None:
                time.sleep(0.5)
            time.sleep(10)  # into its first shards
            step = spread.lake.snapshot().night.outputs and "recommend or later"
            assert night.poll() is None, "The night ended before a worker could be killed."
            kill(workers[0])
        same = not night.returncode and ask(local, TABLES) == ask(spread, TABLES)
    print(f"A worker was killed during {step or 'enrich'}. The tables are the same: {same}.")
    sys.exit(not same)


if __name__ == "__main__":
    main()
