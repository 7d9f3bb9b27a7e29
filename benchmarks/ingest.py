"""Time ingest and sessionize on simulated logs: one file, the same rows in 1,000 files, and a bot.

Run: python -m benchmarks.ingest [ROWS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nightfill.home import Home
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.setup import create_home


def simulated_log(rows: int, shoppers: int) -> pa.Table:
    draw = np.random.default_rng(0)
    seconds = np.sort(draw.integers(1_700_000_000, 1_730_000_000, rows))
    return pa.table(
        {
            "user_id": draw.integers(shoppers, size=rows),
            "item_id": draw.integers(20_000, size=rows),
            "timestamp": pa.array(seconds, pa.timestamp("s")),
            "event": draw.choice(["view", "cart", "purchase"], rows),
        }
    )


def home_with(root: Path, log: pa.Table, files: int) -> Home:
    home = create_home(root, timezone="Europe/London")
    share = -(-len(log) // files)
    for number in range(files):
        pyarrow.csv.write_csv(log.slice(number * share, share), home.inbox / f"{number}.csv")
    return home


def measure_command(log: pa.Table, files: int) -> None:
    """The whole of `nightfill ingest`, with the start of Python and Spark."""
    with tempfile.TemporaryDirectory() as folder:
        home_with(Path(folder), log, files)
        start = time.perf_counter()
        command = [str(Path(sys.executable).with_name("nightfill")), "ingest", "--home", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"command, {len(log):,} rows in {files:,} file(s): {time.perf_counter() - start:.1f} s")


def measure(label: str, log: pa.Table, files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = home_with(Path(folder), log, files)
        times = []
        for step in (ingest, sessionize, ingest):
            start = time.perf_counter()
            step(home)
            times.append(time.perf_counter() - start)
        print("{:<28} ingest {:5.1f} s, sessionize {:5.1f} s, nothing new {:4.2f} s".format(label, *times))


def main(rows: int = 1_000_000) -> None:
    for files in (1, 1000):
        measure_command(simulated_log(10_000, shoppers=500), files)
    log = simulated_log(rows, shoppers=rows // 20)
    measure("one file, with Spark's start", log, 1)
    measure("one file", log, 1)
    measure("1,000 files", log, 1000)
    measure("one shopper, one file", simulated_log(rows, shoppers=1), 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
