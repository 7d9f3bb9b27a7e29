"""The commands that should feel instant, and a whole night, on a small simulated shop.

Run: python -m benchmarks.quick
"""

import os
import subprocess
import sys
from datetime import timedelta
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.homes import command, scratch, trained_home
from benchmarks.measure import print_table, timed
from nightfill.simulation import Shop

PARSE_DAGS = """
import sys, nightfill.dags.nightly, nightfill.dags.weekly
sys.exit(bool({"torch", "pyspark"} & set(sys.modules)))
"""


def seconds(program: list[str], times: int = 1, **options: object) -> str:
    def run() -> None:
        done = subprocess.run(program, capture_output=True, **options)
        assert not done.returncode or ("status" in program and done.stdout)  # it finds the shop stale

    return f"{median(timed(run)[1] for _ in range(times)):.2f}"


def main() -> None:
    events, last = pa.concat_tables(Shop().logs()), Shop.last_day
    eve, is_last = last - timedelta(days=1), pc.field("timestamp").cast(pa.date32()) == last
    with scratch() as folder:
        home = trained_home(folder / "shop", events.filter(~is_last), eve)
        subprocess.run(command(home, "nightly", "--day", eve), check=True, capture_output=True)
        pq.write_table(events.filter(is_last), home.inbox / "today.parquet")
        airflow = os.environ | {"NIGHTFILL_HOME": str(home.root), "AIRFLOW_HOME": str(folder / "airflow")}
        rows = [
            ["nightly, with a day's file", seconds(command(home, "nightly", "--day", last))],
            ["nightly --full", seconds(command(home, "nightly", "--day", last, "--full"))],
            ["--help", seconds(command(home, "--help"), 5)],
            ["status", seconds(command(home, "status"), 5)],
            ["show", seconds(command(home, "show", events["user_id"][0]), 5)],
            ["Parsing both DAGs", seconds([sys.executable, "-c", PARSE_DAGS], 3, env=airflow)],
        ]
    print_table([f"{len(events):,} events", "Seconds"], rows)


if __name__ == "__main__":
    main()
