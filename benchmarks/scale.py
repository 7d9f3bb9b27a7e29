"""Each step on a simulated shop of the paper's largest size, and on one with ten times the shoppers.

Then the next night, in which one shopper in a hundred comes.
Each step has its own process, as under Airflow.
FOLDER needs 25 GB. It keeps the homes and the figures, so a run that was stopped carries on.

Run: python -m benchmarks.scale FOLDER
"""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.homes import PAPERS_LARGEST, ask, command, database_process
from benchmarks.measure import apart, print_table, timed
from nightfill.database.cluster import Cluster
from nightfill.database.connection import connect
from nightfill.database.writer import writing
from nightfill.home import Home
from nightfill.jobs.nightly.publish import publish_histories
from nightfill.setup import create_home
from nightfill.simulation import Shop, write_shop
from nightfill.storage.shopper_table import ShopperTable

TOTALS = "SELECT " + ", ".join(
    f"(SELECT count(*) FROM {view})" for view in ("observed_history", "fills", "gaps")
)


def run_step(module: str, home: Home, *arguments: object) -> None:
    """Imported only here, so that no step's memory holds another's libraries."""
    getattr(import_module(f"nightfill.jobs.{module}"), module.split(".")[-1])(home, *arguments)


def histories_alone(home: Home) -> None:
    with writing(home) as database:
        publish_histories(database, home.lake.snapshot())
        database.add_missing_indexes()


def deliver_one_in_a_hundred(home: Home, shop: Shop, day: date) -> None:
    visits = pa.concat_tables(Shop(shop.shoppers // 100, shop.items, 1, day).logs())
    visitors = pc.index_in(visits["user_id"], pc.unique(visits["user_id"]))
    everyone = ShopperTable(home.lake.snapshot(), "histories").index()["user_id"].sort()
    spread_out = everyone.take(pc.multiply(visitors, 100))
    pq.write_table(visits.set_column(0, "user_id", spread_out), home.inbox / f"{day}.parquet")


def look_ups(home: Home) -> dict[str, float]:
    users = ShopperTable(home.lake.snapshot(), "histories").index()["user_id"]
    users = users.take(np.random.default_rng(0).integers(len(users), size=200)).to_pylist()
    with connect(home) as connection:
        query = "SELECT * FROM nightfill.enriched_history WHERE user_id = %s ORDER BY position"
        seconds = [timed(lambda u: connection.exec_driver_sql(query, (u,)).all(), u)[1] for u in users]
    found = {"one history by SQL, median": median(seconds), "the same, slowest of 200": max(seconds)}
    for arguments in (["status"], ["show", users[0]]):
        done, found[arguments[0]] = timed(
            partial(subprocess.run, capture_output=True), command(home, *arguments)
        )
        assert done.stdout, done.stderr
    return found


@dataclass
class Comparison:
    folder: Path
    shop: Shop

    def __post_init__(self) -> None:
        self.record = self.folder.with_suffix(".json")
        self.figures = json.loads(self.record.read_text()) if self.record.exists() else {}
        if self.figures:
            print(f"Not timed again, but read from {self.record}:", ", ".join(self.figures))
        else:
            home, shop = create_home(self.folder), self.shop
            write_shop(
                home.inbox, home.root / "catalog", shoppers=shop.shoppers, items=shop.items, days=shop.days
            )
        self.home = Home.open(self.folder)

    def measure(self, name: str, work: Callable[..., None], *arguments: object) -> None:
        if name not in self.figures:
            _, seconds, peak = apart(work, *arguments, beside=[database_process(self.home)])
            self.figures[name] = [seconds, peak]
            self.record.write_text(json.dumps(self.figures))
            print(f"{self.shop.shoppers:,} shoppers, {name}: {seconds:.0f} s", file=sys.stderr)

    def first_night(self) -> None:
        home, day = self.home, self.shop.last_day
        self.measure("ingest", run_step, "nightly.ingest", home)
        self.measure("train", run_step, "training.train", home, day)
        self.measure("sessionize", run_step, "nightly.sessionize", home, day)
        self.measure("enrich", run_step, "nightly.enrich", home, True)
        self.measure("recommend", run_step, "nightly.recommend", home)
        self.measure("publish histories", histories_alone, home)
        self.measure("publish the rest", run_step, "nightly.publish", home)

    def quiet_night(self, day: date) -> None:
        home = self.home
        if "1%: ingest" not in self.figures:
            deliver_one_in_a_hundred(home, self.shop, day)
        self.measure("1%: ingest", run_step, "nightly.ingest", home)
        self.measure("1%: sessionize", run_step, "nightly.sessionize", home, day)
        self.measure("1%: enrich", run_step, "nightly.enrich", home)
        self.measure("1%: recommend", run_step, "nightly.recommend", home)
        self.measure("1%: publish histories", histories_alone, home)
        self.measure("1%: publish the rest", run_step, "nightly.publish", home)

    def run(self) -> dict[str, list[float]]:
        try:
            self.first_night()
            self.quiet_night(self.shop.last_day + timedelta(days=1))
            events, fills, gaps = ask(self.home, TOTALS)
            assert events == sum(
                file.kept for file in self.home.lake.snapshot().deliveries if not file.is_catalog
            )
            assert fills == gaps
            times = {name: f"{1000 * seconds:.1f} ms" for name, seconds in look_ups(self.home).items()}
            print(f"{events:,} events and {gaps:,} gaps:", times)
        finally:
            Cluster(self.home.root).stop()
        return self.figures


def main(folder: Path) -> None:
    small = Comparison(folder / "small", PAPERS_LARGEST).run()
    tenfold = replace(PAPERS_LARGEST, shoppers=10 * PAPERS_LARGEST.shoppers)
    large = Comparison(folder / "large", tenfold).run()
    rows = []
    for name, (seconds, peak) in large.items():
        against = large[name.removeprefix("1%: ")] if name.startswith("1%") else small[name]
        cells = (f"{small[name][0]:.0f}", f"{small[name][1]:.1f}", f"{seconds:.0f}", f"{peak:.1f}")
        rows.append([name, *cells, f"{seconds / against[0]:.2f}"])
    print_table(["Step", "Seconds", "GB", "Tenfold, seconds", "GB", "Ratio"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
