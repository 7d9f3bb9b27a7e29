import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from nightfill.database.cluster import Cluster
from nightfill.database.connection import address
from nightfill.database.programs import program
from nightfill.database.reader import streamed
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.setup import create_home


def rows(home, query):
    with streamed(home, query) as (_, found):
        return list(found)


def psql(url, query):
    assert url  # or psql would try the machine's default server
    command = [program("psql"), "-XAtc", query, url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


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
    assert rows(home, "SELECT * FROM notes") == [("1",)]
    assert not (tmp_path / "ran").exists()


def test_the_embedded_reader_cannot_touch_the_servers_files(server):
    with pytest.raises(NightfillError, match="permission denied"):
        rows(server, "SELECT pg_read_file('PG_VERSION')")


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
        "mysql://ann:s3cret@/shop",
        "s3cret",
    ],
)
def test_a_bad_address_is_explained_without_its_password(home, url, monkeypatch):
    monkeypatch.setenv("NIGHTFILL_DATABASE__URL", url.format(folder=home.root))
    with pytest.raises(NightfillError, match=r"database\.url") as refusal:
        rows(Home.open(home.root), "SELECT 1")
    assert "s3cret" not in str(refusal.value) and "\n" not in str(refusal.value)
