"""Publishing, querying and serving through PgBouncer in transaction mode."""

from concurrent.futures import ThreadPoolExecutor

from fastapi.testclient import TestClient

from nightfill.database.reader import streamed
from nightfill.database.writer import writing
from nightfill.setup import create_home
from nightfill.web.app import create_app
from tests.support.lists import publish_lists
from tests.support.pgbouncer import pooled
from tests.support.psql import psql

SESSION = [
    "SELECT pg_backend_pid(), current_user",
    "SELECT name, setting FROM pg_settings WHERE source <> 'default'",
    "SELECT name FROM pg_prepared_statements",
    "SELECT relname FROM pg_class WHERE relpersistence = 't'",
    "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
]


def test_everything_works_and_leaves_nothing_on_the_connection(tmp_path, database_url, monkeypatch):
    with pooled(database_url) as url:
        before = psql(url, *SESSION)
        monkeypatch.setenv("NIGHTFILL_DATABASE__URL", url)
        home = create_home(tmp_path)
        publish_lists(home, {"ann": ["rye"], "bo": ["jam"]})
        with writing(home) as database:
            database.erase(["bo"])
        with streamed(home, "SELECT user_id FROM recommendations") as (_, rows):
            assert list(rows) == [("ann",)]

        app = create_app(home, None)
        with TestClient(app, base_url="http://localhost") as api, ThreadPoolExecutor(8) as callers:
            answers = callers.map(api.get, ["/users/ann/recommendations", "/users/ann/history"] * 8)
            firsts = [answer.raise_for_status().json()["items"][0]["item_id"] for answer in answers]
            assert firsts == ["rye", "milk"] * 8
            assert api.post("/sessions/cart", json={"items": []}).json()["items"]
            assert psql(url, *SESSION) == before
