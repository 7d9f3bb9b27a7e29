"""Ingest, sessionize and a first publish, beside bare Spark and a bare COPY of the same simulated rows.

Run: python -m benchmarks.bare csv|parquet [--orders]

With --orders, each purchase has an order id, a quantity and a price.
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks.homes import PAPERS_LARGEST, ask, checksum_query, database_process, scratch
from benchmarks.measure import apart, print_table, timed
from nightfill.database.connection import connect
from nightfill.database.schema import SQL, run_script
from nightfill.home import Home
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.setup import create_home
from nightfill.simulation import Shop
from nightfill.spark import session
from nightfill.storage.shopper_table import ShopperTable

TABLES = ("history", "recommendations", "items")
WRITERS = {"csv": pyarrow.csv.write_csv, "parquet": pq.write_table}


def as_order_lines(log: pa.Table) -> pa.Table:
    number = pa.arange(0, len(log))
    order = pc.binary_join_element_wise(log["user_id"], log["timestamp"].cast(pa.string()), " ")
    amounts = (pc.add(pc.bit_wise_and(number, mask), 1).cast(pa.float64()) for mask in (3, 255))
    for name, values in zip(("order_id", "quantity", "price"), (order, *amounts), strict=True):
        log = log.append_column(name, pc.if_else(pc.equal(log["event"], "purchase"), values, None))
    return log


def bare_spark(home: Home, kind: str, has_orders: bool, folder: Path) -> float:
    columns = "user_id string, item_id string, timestamp timestamp_ntz, event string"
    columns += ", order_id string, quantity double, price double" * has_orders
    reader = session(home).read.schema(columns).format(kind).option("header", True)
    return timed(lambda: reader.load(str(home.inbox)).dropDuplicates().write.parquet(str(folder)))[1]


def ingest_and_sessionize(home: Home) -> tuple[float, float]:
    session(home)
    return timed(ingest, home)[1], timed(sessionize, home, Shop.last_day)[1]


def make_lists(home: Home) -> None:
    from nightfill.jobs.nightly.enrich import enrich
    from nightfill.jobs.nightly.recommend import recommend

    enrich(home)
    recommend(home)


def export(home: Home, folder: Path) -> None:
    """The published tables as CSV files, and empty tables like them in the schema `bare`."""
    with connect(home) as connection, connection.begin():
        run_script(connection, "CREATE SCHEMA bare")
        for table in TABLES:
            run_script(connection, f"CREATE TABLE bare.{table} (LIKE nightfill_data.{table})")
            with (folder / table).open("wb") as file:
                connection.connection.cursor().copy_expert(f"COPY nightfill_data.{table} TO STDOUT CSV", file)
        run_script(connection, "CHECKPOINT")


def bare_copy(home: Home, folder: Path) -> None:
    with connect(home) as connection, connection.begin():
        run_script(connection, "SET LOCAL search_path = bare")
        for table in TABLES:
            with (folder / table).open("rb") as file:
                connection.connection.cursor().copy_expert(f"COPY {table} FROM STDIN CSV", file, 1 << 20)
        run_script(connection, (SQL / "publish/indexes.sql").read_text())


def same_events(home: Home, folder: Path) -> bool:
    ours = ShopperTable(home.lake.snapshot(), "histories").read(
        None, ["user_id", "item_id", "occurred_at", "event"]
    )
    theirs = (
        ds.dataset(sorted(folder.glob("*.parquet")))
        .to_table()
        .select(range(4))
        .rename_columns(ours.column_names)
    )
    order = [(name, "ascending") for name in ("occurred_at", "user_id", "item_id", "event")]
    return ours.sort_by(order) == theirs.cast(ours.schema).sort_by(order)


def main(kind: str, has_orders: bool) -> None:
    with scratch() as folder:
        home = create_home(folder / "home")
        for number, log in enumerate(PAPERS_LARGEST.logs()):
            in_seconds = log.set_column(2, "timestamp", log["timestamp"].cast(pa.timestamp("s")))
            WRITERS[kind](
                as_order_lines(in_seconds) if has_orders else in_seconds, home.inbox / f"{number}.{kind}"
            )
        spark, ours = (
            apart(bare_spark, home, kind, has_orders, folder / "events"),
            apart(ingest_and_sessionize, home),
        )
        steps = dict(zip(("ingest", "sessionize"), ours.result, strict=True)) | {"both": sum(ours.result)}
        rows = [(name, seconds, ours.peak_gb, spark.result, spark.peak_gb) for name, seconds in steps.items()]

        apart(make_lists, home)
        server = [database_process(home)]
        published = apart(publish, home, beside=server)
        export(home, folder)
        copied = apart(bare_copy, home, folder, beside=server)
        rows.append(("publish", published.seconds, published.peak_gb, copied.seconds, copied.peak_gb))

        sums = [checksum_query(*(f"{schema}.{t}" for t in TABLES)) for schema in ("nightfill_data", "bare")]
        assert ask(home, sums[0]) == ask(home, sums[1]) and same_events(home, folder / "events")
    print_table(
        ["Step", "Seconds", "GB", "Bare, seconds", "Bare, GB", "Ratio"],
        ([name, *(f"{figure:.1f}" for figure in row), f"{row[0] / row[2]:.2f}"] for name, *row in rows),
    )


if __name__ == "__main__":
    main(sys.argv[1], "--orders" in sys.argv)
