"""Time ingest and sessionize on simulated logs: one file, the same rows in 1,000 files, and a bot.

Run: python -m benchmarks.ingest [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nightfill.jobs.ingest import ingest
from nightfill.jobs.sessionize import sessionize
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


def measure(label: str, log: pa.Table, files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = create_home(Path(folder), timezone="Europe/London")
        share = -(-len(log) // files)
        for number in range(files):
            pyarrow.csv.write_csv(log.slice(number * share, share), home.inbox / f"{number}.csv")
        times = []
        for step in (ingest, sessionize, ingest):
            start = time.perf_counter()
            step(home)
            times.append(time.perf_counter() - start)
        print("{:<28} ingest {:5.1f} s, sessionize {:5.1f} s, nothing new {:4.2f} s".format(label, *times))


def main(rows: int = 1_000_000) -> None:
    log = simulated_log(rows, shoppers=rows // 20)
    measure("one file, with Spark's start", log, 1)
    measure("one file", log, 1)
    measure("1,000 files", log, 1000)
    measure("one shopper, one file", simulated_log(rows, shoppers=1), 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
