"""Orders and catalogs from a real Postgres, and from SQLite."""

import json
import pickle
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import psycopg2
import pyarrow.parquet as pq
import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.intake.extraction import extracted
from nightfill.jobs.monitoring.checks import check_deliveries
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.run import demo
from nightfill.jobs.upkeep.backfill import backfill, rehearse
from nightfill.jobs.upkeep.erase import erase
from nightfill.jobs.upkeep.repair import repair
from nightfill.jobs.upkeep.retract import retract, undo_retraction
from nightfill.setup import create_home
from nightfill.spark import without_secrets
from tests.support.database import query
from tests.support.homes import traces, with_settings
from tests.support.lake import counts, deliveries, histories, table
from tests.support.spark_cluster import free_port

DAY, PASSWORD = date(2024, 3, 31), "s3cret"
LINES = """
CREATE TABLE lines (buyer text, sku text, at timestamptz, "order" int, quantity numeric, status text,
    updated_at timestamptz, note text DEFAULT 'private');
INSERT INTO lines (buyer, sku, at, "order", quantity, status, updated_at) VALUES
    ('ann', 'mug', '2024-03-01 14:59:00+00', 1, 3, 'paid', '2024-03-01 15:00:00+00'),
    ('ann', 'tea', '2024-03-01 15:01:00+00', 1, 1, 'paid', '2024-03-01 15:01:00+00'),
    ('bob', 'jam', '2024-03-02 09:00:00+00', 2, 1, 'paid', '2024-03-02 09:00:00+00'),
    ('bob', 'rye', '2024-03-02 09:00:00+00', 2, 1, 'paid', '2024-03-02 09:00:00+00'),
    ('cyd-x', 'fig', '2024-03-10 09:00:00+00', NULL, 1, 'paid', '2024-03-10 09:00:00+00'),
    ('dee', 'mug', '2024-03-10 10:00:00+00', 3, 1, 'paid', '2024-03-10 10:00:00+00'),
    ('dee', 'tea', '2024-03-20 09:00:00+00', 4, 1, 'paid', '2024-03-20 09:00:00+00');
"""
ORDERS = """
SELECT buyer AS user_id, sku AS item_id, at AS "Timestamp", "order" AS order_id, quantity, status,
    updated_at, note
FROM lines WHERE sku NOT LIKE '%:none' -- a colon, a percent sign and a comment"""
ITEMS = "SELECT DISTINCT sku::text AS item_id, sku <> 'fig' AS available FROM lines;"


def reading(home, url, **sources):
    """In Tokyo, where ann's order spans midnight."""
    tables = [
        f"[input.sql.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in {"url": url, **keys}.items())
        for name, keys in sources.items()
    ]
    return with_settings(home, '[shop]\ntimezone = "Asia/Tokyo"\n' + "".join(tables))


def pieces(home):
    with home.lake.transaction() as lake, extracted(home, lake) as found:
        return {p.path: p.error or pq.read_table(p.location).to_pylist() for p in found}


@pytest.mark.spark
def test_nights_follow_the_table_and_its_pieces_are_deliveries(home, database_url, tmp_path):
    def execute(text):
        with closing(psycopg2.connect(database_url)) as connection, connection:
            connection.cursor().execute(text)

    def bought():
        return query(home, "SELECT user_id, item_id, quantity FROM observed_history ORDER BY 1, 2")

    execute(LINES)
    orders = {"query": ORDERS, "watermark": "updated_at"}
    items = {"query": ITEMS, "kind": "catalog"}
    home = reading(home, f"{database_url}&password={PASSWORD}", orders=orders, items=items)
    nightly(home, DAY)
    assert counts(deliveries(home)) == {
        **{f"sql:orders/2024-03-{day}": ("loaded", 2, 2, 0, 0, 0) for day in ("01", "02", "10")},
        "sql:orders/2024-03-20": ("loaded", 1, 1, 0, 0, 0),
        "sql:items": ("loaded", 5, 5, 0, 0, 0),
    }
    assert list(pieces(home)) == ["sql:orders/2024-03-20", "sql:items"] and ingest(home) == []

    # An old order shrinks and one is cancelled; one row is late, and one is too late for the look-back.
    erase(home, ["cyd-x"])
    execute("""
        UPDATE lines SET quantity = 2, updated_at = '2024-03-25' WHERE quantity = 3;
        UPDATE lines SET status = 'cancelled', updated_at = '2024-03-25' WHERE sku = 'jam';
        INSERT INTO lines VALUES ('eve', 'tea', '2024-03-18', 5, 1, 'paid', '2024-03-18'),
            ('eve', 'mug', '2024-03-10', 6, 1, 'paid', '2024-03-10')
    """)
    nightly(home, DAY)
    ann, bob = [("ann", "mug", 2), ("ann", "tea", 1)], [("bob", "rye", 1)]
    assert bought() == [*ann, *bob, ("dee", "mug", 1), ("dee", "tea", 1), ("eve", "tea", 1)]
    done = backfill(home, date(2024, 3, 2), date(2024, 3, 10))
    assert (len(done.reread), len(done.new), done.gone, done.change.added) == (2, 1, [], 1)
    assert traces(home, "cyd-x") == traces(home, "private") == []
    assert traces(home, PASSWORD) == ["nightfill.toml"]
    assert PASSWORD.encode() not in pickle.dumps(without_secrets(home).settings.input)

    assert retract(home, Path("sql:orders/2024-03-01")) == 2 and ingest(home) == []
    assert undo_retraction(home, Path("sql:orders/2024-03-01")).kept == 2
    Path(home.lake.snapshot().files("events")[0]).unlink()
    execute("UPDATE lines SET quantity = 3 WHERE quantity = 2")
    assert list(repair(home))

    # The tables are those of one file that holds the table as it ends.
    twin = with_settings(create_home(tmp_path / "twin"), '[shop]\ntimezone = "Asia/Tokyo"')
    with closing(psycopg2.connect(database_url)) as connection, (twin.inbox / "all.csv").open("w") as file:
        connection.cursor().copy_expert(f"COPY ({ORDERS}\nAND buyer <> 'cyd-x') TO STDOUT CSV HEADER", file)
    ingest(twin)
    sessionize(twin, DAY)
    assert histories(home) == histories(twin) and len(histories(home)) == 8  # with the cancellation
    assert [row["item_id"] for row in table(home, "items").to_pylist() if not row["available"]] == ["fig"]


@pytest.mark.spark
def test_an_order_that_moves_leaves_its_old_day_but_deleted_days_stay(home, tmp_path):
    def after(script):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
            database.executescript(script)
        assert {delivery.status for delivery in ingest(home)} == {"loaded"}
        return sorted(f"{e['day']:%d} {e['item_id']}" for e in table(home, "events").to_pylist())

    orders = {"query": ORDERS, "watermark": "updated_at"}
    home = reading(home, f"sqlite:///{tmp_path}/shop.db", orders=orders)
    after(LINES)
    # Bob's order had a day to itself, and dee's shared one. Ann's is archived, and she returns a mug.
    assert after("""
        UPDATE lines SET at = '2024-03-25 09:00:00+00', updated_at = '2024-03-25' WHERE "order" IN (2, 3);
        DELETE FROM lines WHERE buyer = 'ann';
        INSERT INTO lines VALUES ('ann', 'mug', '2024-03-26 09:00:00+00', 1, -1, 'paid', '2024-03-26', '');
    """) == ["01 mug", "02 tea", "10 fig", "20 tea", "25 jam", "25 mug", "25 rye", "26 mug"]
    assert counts(deliveries(home))["sql:orders/2024-03-02"] == ("loaded", 0, 0, 0, 0, 0)
    assert ingest(home) == []
    assert rehearse(home, date(2024, 3, 3), date(2024, 3, 3)).gone == []

    retract(home, Path("sql:orders/2024-03-01"))  # which a repair could not read again
    Path(home.lake.snapshot().files("events")[0]).unlink()
    assert list(repair(home)) and len(table(home, "events")) == 6


def test_sqlite_gives_each_row_once_and_a_piece_that_did_not_load_is_owed(home, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(LINES.replace("14:59", "23:59").replace("03-01 15:01", "03-02 00:01"))
        database.executescript("INSERT INTO lines (sku, at) VALUES ('odd', NULL), ('odd', '9999-01-01')")
    home = reading(home, f"sqlite:///{tmp_path}/shop.db", orders={"query": ORDERS})
    found = pieces(home)
    assert {path.partition("/")[2]: sorted(r["item_id"] for r in rows) for path, rows in found.items()} == {
        "2024-03-01": ["mug", "tea"],
        "2024-03-02": ["jam", "rye"],
        "2024-03-10": ["fig", "mug"],
        "2024-03-20": ["tea"],
        "undated": ["odd", "odd"],
    }
    assert home.lake.snapshot().commit.watermarks["orders"].day == date(2024, 3, 20)
    assert pieces(home) == found


def test_the_demo_stays_out_of_a_home_that_reads_a_database(home, tmp_path):
    with pytest.raises(NightfillError, match="holds other data"):
        demo(reading(home, f"sqlite:///{tmp_path}/shop.db", orders={"query": ORDERS}))


@pytest.mark.parametrize(
    ("url", "text", "said"),
    [
        (f"postgresql://ann:{PASSWORD}@127.0.0.1:{{port}}/shop", ORDERS, "Connection refused"),
        (f"postgresql://ann:p@{PASSWORD}@127.0.0.1/shop", ORDERS, "percent-encoded"),
        (f"ann:{PASSWORD}", ORDERS, "not a SQLAlchemy address"),
        (f"nothing://ann:{PASSWORD}@127.0.0.1/shop", ORDERS, "no driver for nothing"),
        (f"{{url}}&password={PASSWORD}", f"SELECT {PASSWORD}", 'column "***" does not exist'),
        ("{url}", "SELECT 1 AS user_id, now() AS timestamp", "no column item_id"),
    ],
)
def test_a_source_that_cannot_be_read_says_why_without_its_password(home, database_url, url, text, said):
    home = reading(home, url.format(url=database_url, port=free_port()), orders={"query": text})
    [error] = pieces(home).values()
    assert said in error and PASSWORD not in error


@pytest.mark.spark
def test_a_source_that_is_down_holds_back_no_file_and_fails_the_night(home, database_url):
    home = reading(home, f"postgresql://ann:{PASSWORD}@127.0.0.1:{free_port()}/a", orders={"query": ORDERS})
    (home.inbox / "log.csv").write_text("user_id,item_id,timestamp\nann,mug,2024-03-01\n")
    assert [delivery.status for delivery in ingest(home)] == ["loaded", "failed"] and ingest(home) == []
    with pytest.raises(NightfillError, match="sql:orders was not loaded"):
        check_deliveries(home)
    assert not home.lake.snapshot().commit.watermarks
