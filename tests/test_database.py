import os
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest

from nightfill.database.cluster import Cluster
from nightfill.database.connection import address
from nightfill.database.reader import streamed
from nightfill.database.schema import SQL, run_script
from nightfill.database.writer import writing
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.setup import create_home
from tests.support.lists import publish_lists
from tests.support.psql import psql


def rows(home, query):
    with streamed(home, query) as (_, found):
        return list(found)


def test_a_cluster_in_a_long_odd_path_outlives_its_starter_and_stays_private(tmp_path, cli):
    home = create_home(tmp_path / ('it\'s, a "$HOME" `é` %20 ' + "x" * 100))
    cluster = Cluster(home.root)
    try:
        url = cli("db", "url", "--home", home.root).stdout.strip()
        assert psql(url, "SHOW listen_addresses") == ""
        assert stat.S_IMODE(cluster.socket_folder.stat().st_mode) == 0o700

        assert cluster.stop() and not cluster.stop()

        # As after a power cut: the recorded pid now belongs to some other process.
        (cluster.folder / "data/postmaster.pid").write_text(f"{os.getppid()}\n")
        assert rows(home, "SELECT 1") == [("1",)]
    finally:
        cluster.stop()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_without_user_namespaces_runs_the_server_as_nobody(home, tmp_path, monkeypatch):
    (tmp_path / "unshare").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    cluster = Cluster(home.root)
    try:
        assert rows(home, "SELECT 1") == [("1",)]
        assert Path(cluster.folder, "data").owner() == "nobody"
    finally:
        cluster.stop()
        shutil.rmtree(cluster.folder)


@pytest.mark.parametrize("embedded", [True, False], ids=["reader role", "superuser"])
def test_queries_cannot_write(server, embedded, request, tmp_path):
    if not embedded:
        request.getfixturevalue("database_url")
    home = Home.open(server.root)
    psql(address(home), "CREATE TABLE notes AS SELECT 1 AS n")
    for query in [
        "DELETE FROM notes",
        "DELETE FROM notes RETURNING n",
        "WITH gone AS (DELETE FROM notes RETURNING n) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM notes",
        "SELECT 1; COMMIT; DELETE FROM notes; COMMIT",
        "SET transaction_read_only = off",
        "SELECT set_config('transaction_read_only', 'off', false)",
        f"COPY notes TO PROGRAM 'touch {tmp_path}/ran'",
    ]:
        with pytest.raises(NightfillError, match="Postgres says"):
            rows(home, query)
    with pytest.raises(NightfillError, match="permission denied"):
        rows(home, "SELECT pg_read_file('PG_VERSION')")
    assert rows(home, "SELECT * FROM notes") == [("1",)]
    assert not (tmp_path / "ran").exists()


def test_queries_are_taken_literally_and_streamed(server):
    assert rows(server, "SELECT '100%', ':x', '%s', $$it's$$, 7 % 4; -- done") == [
        ("100%", ":x", "%s", "it's", "3")
    ]
    assert rows(server, "SHOW transaction_read_only") == [("on",)]
    assert len(rows(server, "SELECT generate_series(1, 25000)")) == 25000
    with streamed(server, "SELECT generate_series(1, 1e15::bigint) AS n") as (columns, endless):
        assert ([column.name for column in columns], next(endless)) == (["n"], ("1",))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3cret@/shop?host={folder}",
        "postgres://ann@/shop?host={folder}&password=s3cret",
        "postgresql://ann:a@s3cret@/shop?host={folder}",
        "postgresql://ann:a@/s3cret@/shop?host={folder}",
        "mysql://ann:s3cret@/shop",
        "s3cret",
    ],
)
def test_a_bad_address_is_explained_without_its_password(home, url, monkeypatch):
    monkeypatch.setenv("NIGHTFILL_DATABASE__URL", url.format(folder=home.root))
    with pytest.raises(NightfillError, match=r"database\.url") as refusal:
        rows(Home.open(home.root), "SELECT 1")
    assert "s3cret" not in str(refusal.value) and "\n" not in str(refusal.value)


def test_the_analyst_reads_every_view_even_a_later_one_and_nothing_else(tmp_path, database_url):
    home = create_home(tmp_path)
    with writing(home) as database:
        run_script(database.connection, "CREATE VIEW nightfill.later AS SELECT 1; CREATE TABLE public.own ()")
    with writing(home):
        pass
    analyst = address(home, analyst=True)
    views = psql(analyst, "SELECT viewname FROM pg_views WHERE schemaname = 'nightfill'").split()
    assert {"later", "list_hits", "fills"} <= set(views)
    psql(analyst, "; ".join(f"SELECT FROM {view}" for view in views))
    for query in [
        "DELETE FROM items",
        "TABLE nightfill_data.items",
        "TABLE own",
        "CREATE TABLE nightfill.t ()",
    ]:
        with pytest.raises(subprocess.CalledProcessError) as refusal:
            psql(analyst, query)
        assert "permission denied" in refusal.value.stderr


@pytest.mark.parametrize("may_create_roles", [True, False])
def test_an_owner_who_is_no_superuser_publishes_and_queries(
    tmp_path, database_url, monkeypatch, may_create_roles
):
    name = psql(database_url, "SELECT current_database()")
    rights = "CREATEROLE" if may_create_roles else ""
    psql(database_url, f"CREATE ROLE {name} LOGIN {rights}; GRANT CREATE ON DATABASE {name} TO {name}")
    monkeypatch.setenv("NIGHTFILL_DATABASE__URL", database_url.replace("//nightfill@", f"//{name}@"))
    home = create_home(tmp_path)
    with writing(home):
        pass
    role = f"nightfill_analyst_{name}" if may_create_roles else name
    assert rows(home, "SELECT current_user, count(*) FROM fills") == [(role, "0")]


def test_an_admin_who_is_no_superuser_sets_a_database_up_as_the_runbook_says(tmp_path, server, monkeypatch):
    superuser = Cluster(server.root).url()
    psql(superuser, "CREATE ROLE admin LOGIN CREATEROLE CREATEDB")
    psql(
        superuser.replace("//nightfill@", "//admin@"),
        "CREATE ROLE shop LOGIN",
        "CREATE ROLE nightfill_analyst_shop LOGIN ROLE shop",
        "GRANT shop TO admin",
        "CREATE DATABASE shop OWNER shop ENCODING 'UTF8' TEMPLATE template0",
        "ALTER DATABASE shop SET search_path = public, nightfill",
        "ALTER ROLE shop SET statement_timeout = 0",
        "CREATE ROLE ann LOGIN IN ROLE nightfill_analyst_shop",
    )
    url = superuser.replace("//nightfill@/nightfill", "//shop@/shop")
    monkeypatch.setenv("NIGHTFILL_DATABASE__URL", url)
    publish_lists(create_home(tmp_path), {"bo": ["tea"]})
    assert psql(url.replace("//shop@", "//ann@"), "SELECT item_id FROM recommendations") == "tea"


def test_no_script_grants_to_the_keyword_that_crashes_some_servers():
    scripts = [file.read_text().upper() for file in SQL.rglob("*.sql")]
    assert scripts and not any("TO CURRENT_USER" in script for script in scripts)


def test_publishing_outlasts_the_servers_timeouts(tmp_path, database_url, monkeypatch, caplog):
    home = create_home(tmp_path)
    publish_lists(home, {"ann": ["tea"]})
    # Its vacuum pauses at every page, so it cannot end in time.
    limits = "-c statement_timeout=200 -c idle_in_transaction_session_timeout=200"
    monkeypatch.setenv("PGOPTIONS", f"{limits} -c vacuum_cost_delay=100 -c vacuum_cost_limit=1")
    with caplog.at_level("INFO"), writing(home) as database:
        run_script(database.connection, "SET LOCAL vacuum_cost_delay = 0; SELECT pg_sleep(0.25)")
        time.sleep(0.25)
        run_script(database.connection, "DELETE FROM trending")
        database.changed.add("trending")
    assert "left to autovacuum" in caplog.text
    assert rows(home, "SELECT count(*) FROM trending") == [("0",)]


@pytest.mark.parametrize("first", [True, False], ids=["before the first night", "after it"])
def test_publishing_and_erasing_work_under_a_publication_for_all_tables(tmp_path, database_url, first):
    home = create_home(tmp_path)
    if not first:
        publish_lists(home, {"cy": ["ale"]})
    psql(database_url, "CREATE TABLE own ()", "CREATE PUBLICATION everything FOR ALL TABLES")
    publish_lists(home, {"ann": ["tea"], "bo": ["jam"]})
    with writing(home) as database:
        database.erase(["bo"])
    assert rows(home, "SELECT user_id FROM recommendations UNION SELECT user_id FROM fills") == [("ann",)]
    assert psql(database_url, "SELECT relreplident FROM pg_class WHERE relname = 'own'") == "d"
