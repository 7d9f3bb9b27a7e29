"""Kills, a full disk and a database that goes down."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest

from benchmarks.faults import fault_run
from benchmarks.homes import command, copy_of, scratch
from nightfill.database.connection import address
from nightfill.errors import NightfillError
from nightfill.jobs.publish import publish
from nightfill.setup import create_home
from tests.test_end_to_end import query
from tests.test_publish import write_night

ITEMS = "SELECT item_id FROM enriched_history"
# The home gets a small disk of its own, which only these processes see.
ON_A_FULL_DISK = """
mount -t tmpfs -o size=8m none disk && cp -a trained disk/home && cd disk || exit 99
head -c 100000 /dev/zero > spare; cat /dev/zero > filler; rm spare
"$@"; echo $?; ls home/lake/enriched; rm filler; "$@" && cp -a home ../recovered
"""


@pytest.mark.spark
def test_kills_tear_no_read_and_change_no_result():
    with scratch() as folder:
        tally = fault_run(folder, 3, ["enrich", "publish", "publish"])
    assert tally.reads and (tally.torn_reads, tally.wrong_nights) == (0, 0)


@pytest.mark.spark
def test_a_full_disk_gets_one_line_and_leaves_nothing_behind(trained, tmp_path):
    (tmp_path / "disk").mkdir()
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path / "disk"]).returncode:
        pytest.skip("This user may not mount a disk of their own.")
    enrich = [*command(trained)[:-1], "home", "enrich"]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", ON_A_FULL_DISK, "sh", *enrich],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    assert "nightfill: A disk is full" in done.stderr and "Traceback" not in done.stderr
    assert create_home(tmp_path / "recovered").lake.state().filled_version


def test_a_connection_lost_halfway_leaves_the_old_night(home):
    write_night(home, {"ann": ["tea"]})
    publish(home)
    write_night(home, {"ann": ["jam"]})
    cut_off = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, closing(psycopg2.connect(address(home))) as blocker:
        blocker.cursor().execute("LOCK nightfill_data.runs")  # the last table that a night writes
        publishing = pool.submit(publish, home)
        while not publishing.done() and not query(home, cut_off):
            time.sleep(0.01)
    with pytest.raises(NightfillError):
        publishing.result()
    assert query(home, ITEMS) == [("tea",)]
    publish(home)
    assert query(home, ITEMS) == [("jam",)]


def test_a_restored_home_does_not_turn_the_tables_back(home, tmp_path):
    write_night(home, {"ann": ["tea"]})
    publish(home)
    query(home, "UPDATE nightfill_data.night SET day = day + 1 RETURNING 1; COMMIT; SELECT 1")
    with pytest.raises(NightfillError, match="nightly --day 2024-03-11"):
        publish(copy_of(home, tmp_path / "restored"))
