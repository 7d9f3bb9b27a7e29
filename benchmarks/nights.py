"""Sixty nights of a simulated shop in which 1% of the shoppers buy: what grows, and what slows down?

Nights 2 and 60 are timed at the end, in turns and from saved copies, so that Spark is as warm for both.

Run: python -m benchmarks.nights [NIGHTS]
"""

import shutil
import statistics
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.homes import ask, copy_of, scratch, trained_home
from nightfill.database.cluster import Cluster
from nightfill.home import Home
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.upkeep.prune import prune
from nightfill.simulation import Shop

SHOP = Shop(shoppers=2000)
CHANGING, ITEMS_EACH, REPEATS = 0.01, 3, 5
TABLE_BYTES = """
SELECT sum(pg_total_relation_size(oid))::bigint, pg_database_size(current_database()) FROM pg_class
WHERE relnamespace = 'nightfill_data'::regnamespace AND relkind = 'r'
"""


def deliver(home: Home, past: pa.Table, night: int) -> date:
    day, draw = SHOP.last_day + timedelta(night), np.random.default_rng(night)
    shoppers, items = (past[column].unique().to_pylist() for column in ("user_id", "item_id"))
    buyers = draw.choice(shoppers, round(CHANGING * len(shoppers)), replace=False)
    rows = [f"{buyer},{item},{day}\n" for buyer in buyers for item in draw.choice(items, ITEMS_EACH)]
    (home.inbox / f"{day}.csv").write_text("user_id,item_id,timestamp\n" + "".join(rows))
    return day


def snapshot(home: Home, root: Path) -> Home:
    """The home and its database, exactly as they are."""
    Cluster(home.root).stop()
    subprocess.run(["cp", "-a", home.root, root], check=True)
    return Home.open(root)


def clocks() -> tuple[float, float]:
    """The time, and the processor seconds of this process and Spark's. Other jobs disturb those less."""
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return time.perf_counter(), sum(sum(process.cpu_times()[:4]) for process in ours)


def time_night(before: Home, past: pa.Table, night: int) -> tuple[float, float]:
    home = snapshot(before, before.root.with_name("timed"))
    publish(home)  # starts the database and warms it
    day, start = deliver(home, past, night), clocks()
    nightly(home, day)
    wall, processor = np.subtract(clocks(), start)
    Cluster(home.root).stop()
    shutil.rmtree(home.root)
    return wall, processor


def sizes(home: Home) -> tuple[int, ...]:
    return sum(file.stat().st_size for file in home.root.glob("lake/**/*") if file.is_file()), *ask(
        home, TABLE_BYTES
    )


def main(nights: int = 60) -> None:
    past = pa.concat_tables(SHOP.logs())
    with scratch() as folder:
        home, before = trained_home(folder / "home", past, SHOP.last_day), {}
        nightly(home, SHOP.last_day)
        for night in range(1, nights + 1):
            if night in (2, nights):
                before[night] = snapshot(home, folder / f"before-{night}")
            nightly(home, day := deliver(home, past, night))
        fresh = copy_of(home, folder / "fresh", "lake")
        nightly(fresh, day)
        rows = {"fresh build": sizes(fresh), f"after {nights} nights": sizes(home)}
        prune(home)
        rows["then pruned"] = sizes(home)
        print(f"{len(past):,} events at the start\n| | Lake | Tables | Whole database |")
        for name, row in rows.items():
            cells = (
                f"{n / 1e6:.2f} MB ({n / of:.2f})" for n, of in zip(row, rows["fresh build"], strict=True)
            )
            print("|", " | ".join([name, *cells]), "|", flush=True)
        turns = [[time_night(saved, past, night) for night, saved in before.items()] for _ in range(REPEATS)]
        for night, times in zip(before, zip(*turns, strict=True), strict=True):
            for clock, each in zip(("wall", "processor"), zip(*times, strict=True), strict=True):
                spread = f"{min(each):.2f} to {max(each):.2f}"
                print(f"night {night}, {clock}: {statistics.median(each):.2f} s ({spread})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
