import json
import signal
import subprocess
import sys
import time

import pytest

from nightfill.cli.common import print_table
from nightfill.cli.summary import print_files
from nightfill.database.reader import reading
from nightfill.storage.deliveries import Delivery

COMMAND = [sys.executable, "-m", "nightfill"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def test_help_loads_nothing_heavy():
    shown = subprocess.run([sys.executable, "-X", "importtime", "-m", "nightfill", "--help"], **PIPES)
    loaded = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "nightly" in shown.stdout and "typer" in loaded
    assert not loaded & {
        "torch",
        "pyspark",
        "numba",
        "pyarrow",
        "sqlalchemy",
        "airflow",
        "matplotlib",
        "fastapi",
    }


def test_home_goes_before_or_after_the_command(tmp_path, cli):
    assert cli("--home", "shop", "init", cwd=tmp_path).returncode == 0
    status = json.loads(cli("status", "--json", "--home", "shop", cwd=tmp_path).stdout)
    assert (status["home"], status["published_day"]) == (str(tmp_path / "shop"), None)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["status", "--home", "/nowhere"], "nightfill init"),
        (["nightly", "--day", "soon"], "2025-01-31"),
        (["nightly", "--day", "2999-01-01"], "future"),
        (["run", "missing.csv"], "missing.csv"),
        (["init", "--home", "nightfill.toml/inside"], "Not a directory"),
        (["sql", "SELEC 1"], "syntax error"),
    ],
)
def test_a_mistake_gets_one_line(server, cli, arguments, says):
    done = cli(*arguments, cwd=server.root)
    assert done.returncode != 0 and done.stdout == ""
    assert says in done.stderr and done.stderr.count("\n") == 1


def test_piped_sql_is_exact_csv(server, cli):
    query = """SELECT '' AS empty, NULL AS nothing, E'a,"b"\\nc' AS text, 0.1::real AS real, 1e20 AS big"""
    done = cli("sql", f"-- A comment is not an option.\n{query}", cwd=server.root)
    assert done.stdout == 'empty,nothing,text,real,big\n"",,"a,""b""\nc",0.1,100000000000000000000\n'


def test_a_closed_pipe_ends_a_query_quietly(server):
    with subprocess.Popen([*COMMAND, "sql", "-"], cwd=server.root, stdin=subprocess.PIPE, **PIPES) as sql:
        sql.stdin.write("SELECT generate_series(1, 1e12)")
        sql.stdin.close()
        assert sql.stdout.readline() == "generate_series\n"
        sql.stdout.close()
        assert sql.stderr.read() == ""


def test_ctrl_c_cancels_a_query(server):
    def sleeping():
        with reading(server) as connection:
            return connection.exec_driver_sql(
                "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            ).all()

    with subprocess.Popen([*COMMAND, "sql", "SELECT pg_sleep(60)"], cwd=server.root, **PIPES) as sql:
        while sql.poll() is None and not sleeping():
            time.sleep(0.05)
        sql.send_signal(signal.SIGINT)
        _, errors = sql.communicate(timeout=20)
    assert sql.returncode == 130 and errors.count("\n") == 1
    assert not sleeping()


def test_a_shops_text_is_shown_as_text(capsys):
    print_table(["[red]title"], [["[/bold] :smile: \x1b[2J"]], "[/x]")
    shown = capsys.readouterr().out
    assert "[/x]" in shown and "[red]title" in shown and r"[/bold] :smile: \x1b[2J" in shown


def test_many_files_are_summed_but_a_failed_one_is_named(capsys):
    files = [
        Delivery(file_id=str(n), path=f"{n}.csv", status="loaded" if n else "failed", kept=n, ingested_at=0)
        for n in range(101)
    ]
    print_files(files)
    failed, others = capsys.readouterr().out.strip().splitlines()[3:]
    assert "0.csv" in failed and "100 other files" in others and "5,050" in others


def test_run_names_the_right_preset_before_it_makes_a_home(tmp_path, cli):
    (tmp_path / "events.csv").write_text("timestamp,visitorid,event,itemid\n1433221332117,1,view,2\n")
    done = cli("run", "events.csv", "--home", "shop", cwd=tmp_path)
    assert done.returncode == 1 and "--preset retailrocket" in done.stderr
    assert not (tmp_path / "shop").exists()
