"""Publishing a lake that is written by hand, so that no Spark is needed."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg2
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from nightfill.database.reader import streamed
from nightfill.database.writer import SHOPPER_TABLES, writing
from nightfill.errors import NightfillError
from nightfill.jobs.nightly.publish import publish, publish_histories, publish_records
from nightfill.setup import create_home
from nightfill.storage.registry import Evaluation, Training, Trainings
from tests.support.lake import DAY, write_night


@pytest.fixture
def home(tmp_path, database_url):
    return create_home(tmp_path / "home")


@pytest.fixture
def query(database_url):
    with closing(psycopg2.connect(database_url, options="-c search_path=public,nightfill")) as connection:
        connection.autocommit = True
        yield lambda text: ask(connection, text)


def ask(connection, text):
    with connection.cursor() as cursor:
        cursor.execute(text)
        return cursor.fetchall() if cursor.description else None


def test_the_views_show_the_lake_and_explain_every_column(home, query):
    write_night(home, {"ann": ["tea", "jam"], "bob": ["tea"]})
    publish(home)
    next_day = DAY + timedelta(days=1)
    assert query("SELECT item_id, origin, occurred_at FROM enriched_history ORDER BY user_id, position") == [
        ("tea", "observed", datetime(2024, 3, 1, 9, tzinfo=UTC)),
        ("guess", "inferred", None),
        ("jam", "observed", datetime(2024, 3, 2, 9, tzinfo=UTC)),
        ("tea", "observed", datetime(2024, 3, 1, 9, tzinfo=UTC)),
    ]
    assert query("SELECT * FROM sessions ORDER BY 1, 2") == [
        ("ann", DAY, 1),
        ("ann", next_day, 1),
        ("bob", DAY, 1),
    ]
    assert query("SELECT user_id, gap_start, gap_end FROM gaps") == query(
        "SELECT user_id, gap_start, gap_end FROM fills"
    )
    assert query("SELECT user_id, gap_start, gap_end FROM gaps") == [("ann", DAY, next_day)]
    assert query("SELECT step, status FROM runs") == [("publish", "succeeded")]
    columns = "pg_attribute JOIN pg_class c ON c.oid = attrelid AND relnamespace = 'nightfill'::regnamespace"
    assert query(f"SELECT every(col_description(attrelid, attnum) IS NOT NULL) FROM {columns}") == [(True,)]


def test_shoppers_with_odd_ids_are_recognised_as_published(home, query):
    users = ["007", "7", "NA", "null", "\\.", 'a,"b"', "a\nb", "a\r\nb", "é"]
    write_night(home, {user: ["tea"] for user in users})
    publish(home)
    write_night(home, {"a\nb": ["tea", "jam"]})
    with writing(home) as database:
        assert publish_histories(database, home.lake.snapshot()) == 1
    assert sorted(query("SELECT user_id FROM enriched_history WHERE position = 1")) == sorted(zip(users))


def test_only_changed_shoppers_are_rewritten(home, query):
    def versions(table):
        return dict(query(f"SELECT user_id, min(xmin::text) FROM nightfill_data.{table} GROUP BY 1"))

    write_night(home, {"ann": ["tea"], "bob": ["tea"], "cy": ["jam"]})
    publish(home)
    histories, lists = versions("history"), versions("recommendations")
    write_night(home, {})
    publish(home)
    assert (versions("history"), versions("recommendations")) == (histories, lists)

    write_night(home, {"bob": ["tea", "jam"]}, gone=["cy"])
    publish(home)
    after = versions("history")
    assert after.keys() == versions("recommendations").keys() == {"ann", "bob"}
    assert after["ann"] == histories["ann"] and after["bob"] != histories["bob"]


def test_erased_ids_leave_the_statistics_of_the_tables_that_they_leave_empty(home, query):
    users = ["ann-x", "bob-x"]
    write_night(home, {user: ["tea"] for user in users})
    publish(home)
    named = "SELECT table_name FROM information_schema.columns WHERE column_name = 'user_id'"
    assert sorted(query(f"{named} AND table_schema = 'nightfill_data'")) == sorted(zip(SHOPPER_TABLES))
    query("""SET search_path = nightfill_data;
        INSERT INTO reversals SELECT user_id, 9, 'tea', 'return', current_date, NULL, 1, 1 FROM shoppers;
        INSERT INTO aliases SELECT user_id, user_id || '-phone', now() FROM shoppers;
        INSERT INTO assignments SELECT current_date, false, 1, user_id, 'treated' FROM shoppers;
        INSERT INTO rejected_rows (file_id, reason, user_id) SELECT '', '', user_id FROM shoppers;
        ANALYZE""")
    telling = "SELECT DISTINCT tablename FROM pg_stats AS t WHERE t::text ~ '(ann|bob)-x'"
    assert sorted(query(telling)) == sorted(zip(SHOPPER_TABLES))
    with writing(home) as database:
        database.erase(users)
    assert query(telling) == []
    assert not any(query(f"TABLE {table}") for table in SHOPPER_TABLES)


def test_an_emptied_database_is_refilled(home, query):
    write_night(home, {"ann": ["tea", "jam"]})
    publish(home)
    before = query("SELECT * FROM enriched_history ORDER BY position")
    query("DROP SCHEMA nightfill, nightfill_data CASCADE")
    publish(home)
    assert query("SELECT * FROM enriched_history ORDER BY position") == before


def test_an_analyst_neither_blocks_a_night_nor_sees_half_of_it(home, query, database_url, monkeypatch):
    write_night(home, {"ann": ["tea"]})
    publish(home)
    query("""CREATE VIEW mine AS SELECT h.item_id AS had, r.item_id AS next
             FROM observed_history h JOIN recommendations r USING (user_id);
             CREATE MATERIALIZED VIEW kept AS SELECT * FROM mine;
             GRANT SELECT ON recommendations TO pg_monitor""")
    monkeypatch.setenv("PGOPTIONS", "-c lock_timeout=2s")
    with closing(psycopg2.connect(database_url)) as analyst:
        analyst.set_session(isolation_level="REPEATABLE READ")
        assert ask(analyst, "SELECT * FROM mine") == [("tea", "tea")]
        write_night(home, {"ann": ["jam"]}, suggest="bun")
        publish(home)
        assert ask(analyst, "SELECT * FROM mine") == [("tea", "tea")]
    assert query("REFRESH MATERIALIZED VIEW kept; SELECT * FROM kept") == [("jam", "bun")]
    assert query("SELECT has_table_privilege('pg_monitor', 'recommendations', 'SELECT')") == [(True,)]


def test_a_publish_that_fails_halfway_leaves_the_old_night(home, query):
    write_night(home, {"ann": ["tea"]})
    publish(home)
    write_night(home, {"ann": ["jam"]}, suggest=None)
    with pytest.raises(NightfillError, match="not-null"):
        publish(home)
    assert query("SELECT item_id FROM enriched_history") == [("tea",)]


def test_replacing_the_lists_night_after_night_reuses_their_space(home, query):
    write_night(home, {f"shopper {number}": ["tea"] for number in range(1000)})
    sizes = []
    for night in range(6):
        write_night(home, {}, suggest=f"item {night}")
        publish(home)
        sizes += query("SELECT pg_relation_size('nightfill_data.recommendations')")[0]
    assert sizes[-1] < 3 * sizes[0]


def test_steps_out_of_order_are_refused(home):
    with pytest.raises(NightfillError, match="no night"):
        publish(home)
    write_night(home, {"ann": ["tea"]})
    write_night(home, {"ann": ["jam"]}, outputs=())
    with pytest.raises(NightfillError, match="nightfill enrich"):
        publish(home)
    write_night(home, {"ann": ["jam"]}, outputs=("fills",))
    with pytest.raises(NightfillError, match="nightfill recommend"):
        publish(home)


def test_a_database_of_another_home_or_a_newer_release_is_refused(home, query, tmp_path):
    publish_records(home)
    other = create_home(tmp_path / "other")
    with pytest.raises(NightfillError, match="Another home"):
        publish_records(other)
    query("DELETE FROM nightfill_data.publisher")
    publish_records(other)
    query("INSERT INTO nightfill_data.migrations VALUES ('9999_later.sql')")
    with pytest.raises(NightfillError, match="newer Nightfill"):
        publish_records(other)


def test_trainings_are_published_without_a_night(home, query):
    score = {
        "protocol": "replay",
        "system": "candidate",
        "metric": "hr@10",
        "value": 0.25,
        "low": 0.2,
        "high": 0.3,
    }
    evaluation = Evaluation(**score, queries=9, period_start=DAY, period_end=DAY)
    shared = {
        "reason": "Because.",
        "recipe": "default",
        "trained_through": DAY,
        "trained_at": datetime.now(UTC),
    }
    skipped = Training(version=None, status="skipped", **shared)
    curves = [("sasrec", 1, 4.5, 0.1), ("sasrec", 2, None, None)]
    promoted = Training(version="v1", status="promoted", evaluations=[evaluation], curves=curves, **shared)
    home.registry.save(Trainings(current="v1", history=[skipped, promoted]))
    publish_records(home)
    assert query("SELECT version, is_current FROM models ORDER BY 1") == [("v1", True), (None, False)]
    assert query("SELECT version, value FROM evaluations") == [("v1", 0.25)]
    assert query("SELECT component, epoch, loss, validation FROM training_curves ORDER BY position") == curves


@settings(derandomize=True, max_examples=8, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.none() | st.text(st.characters(codec="utf-8")), max_size=30))
@example(["", None, "\\.", "a\n\\.\nb", '"', "\\N", "NULL", "a,b", "\r\n", " x ", "%s :x", "\0"])
def test_text_arrives_exactly(home, texts):
    numbers = [f"{number:02}" for number in range(len(texts))]
    with writing(home) as database:
        database.replace("rejected_rows", pa.table({"file_id": numbers, "reason": numbers, "user_id": texts}))
    with streamed(home, "SELECT user_id FROM rejected_rows ORDER BY reason") as (_, rows):
        assert [text for (text,) in rows] == [text and text.replace("\0", "\ufffd") for text in texts]
