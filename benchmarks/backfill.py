"""Backfill Online Retail from daily files: against one night for time, and against daily runs for rows.

Run: python -m benchmarks.backfill FOLDER time|rows [--bundles A_RETAIL_HOME/bundles]
"""

import argparse
import csv
import gzip
import shutil
import subprocess
import time
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path

from benchmarks.homes import ask, checksum_query, command, copy_of, scratch
from nightfill.database.cluster import Cluster
from nightfill.home import Home
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.upkeep.backfill import backfill
from nightfill.setup import create_home

LAST_DAY = date(2011, 12, 9)
YEAR = [LAST_DAY - timedelta(days) for days in reversed(range(365))]
MONTH = [day for day in YEAR if (day.year, day.month) == (2011, 3)]  # the clocks go forward on the 27th


def write_daily_files(source: Path, days: list[date], folder: Path) -> None:
    with gzip.open(source, "rt", newline="") as text:
        header, *rows = csv.reader(text)
    by_day = defaultdict(list)
    for row in rows:
        by_day[date.fromisoformat(row[header.index("InvoiceDate")][:10])].append(row)
    for day in by_day.keys() & days:
        with (folder / f"{day}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *by_day[day]])


def timed(label: str, home: Home, *arguments: object) -> None:
    Cluster(home.root).start()
    start = time.perf_counter()
    subprocess.run(command(home, *arguments), check=True, stdout=subprocess.DEVNULL)
    print(f"{time.perf_counter() - start:6.1f} s  {label}", flush=True)


def compare_time(source: Path, folder: Path, bundles: Path | None) -> None:
    home = create_home(folder / "home", "online-retail")
    write_daily_files(source, YEAR, home.inbox)
    if not bundles:
        trainee = copy_of(home, folder / "trainee")
        timed("ingest", trainee, "ingest")
        timed("train", trainee, "train")
        bundles = trainee.root / "bundles"
    shutil.copytree(bundles, home.root / "bundles")
    year = "backfill", "--from", YEAR[0], "--to", LAST_DAY
    timed(f"backfill of {len(list(home.inbox.iterdir()))} files into an empty home", home, *year)
    timed("the same backfill again", home, *year)
    next_day = LAST_DAY + timedelta(1)
    (home.inbox / "next.csv").write_text(
        (home.inbox / f"{LAST_DAY}.csv").read_text().replace(str(LAST_DAY), str(next_day))
    )
    timed("nightly --full with one new file", home, "nightly", "--day", next_day, "--full")


def compare_rows(source: Path, folder: Path) -> None:
    at_once, daily = (create_home(folder / name, "online-retail") for name in ("at-once", "daily"))
    write_daily_files(source, MONTH, at_once.inbox)
    backfill(at_once, MONTH[0], MONTH[-1])
    for day in MONTH:
        for file in at_once.inbox.glob(f"{day}.csv"):
            shutil.copy(file, daily.inbox)
        nightly(daily, day)
    for name in ("observed_history", "sessions", "gaps"):
        query = f"{checksum_query(name)}, count(*) FROM {name}"
        ours, theirs = ask(at_once, query), ask(daily, query)
        print(f"{name}, {ours[1]:,} rows: {'the same as' if ours == theirs else 'DIFFERENT from'} day by day")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with online_retail.csv.gz")
    parser.add_argument("comparison", choices=["time", "rows"])
    parser.add_argument("--bundles", type=Path, help="default: train one")
    given = parser.parse_args()
    source = given.folder / "online_retail.csv.gz"
    with scratch() as folder:
        if given.comparison == "time":
            compare_time(source, folder, given.bundles)
        else:
            compare_rows(source, folder)


if __name__ == "__main__":
    main()
