"""Kills, a full disk and a database that goes down."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest

from nightfill.database.connection import address
from nightfill.errors import NightfillError
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.setup import create_home
from tests.support.database import query
from tests.support.homes import SHOP, copy_of
from tests.support.lake import write_night

ITEMS = "SELECT item_id FROM enriched_history"
# The home gets a small disk of its own, which only these processes see.
ON_A_FULL_DISK = """
mount -t tmpfs -o size=8m none disk && cp -a trained disk/home && cd disk || exit 99
head -c 12000 /dev/zero > spare; cat /dev/zero > filler; rm spare
"$@"; echo $?; find home/lake -path "*/fills/*" -o -path "*/panel/*"
rm filler; "$@" && cp -a home ../recovered
"""


@pytest.mark.spark
def test_kills_tear_no_read_and_change_no_result():
    command = [sys.executable, "-m", "benchmarks.faults", "3", "enrich", "publish", "publish"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("3 faults"), done.stderr


@pytest.mark.spark
def test_a_full_disk_gets_one_line_and_leaves_nothing_behind(trained, tmp_path):
    (tmp_path / "disk").mkdir()
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path / "disk"]).returncode:
        pytest.skip("This user may not mount a disk of their own.")
    enrich = [sys.executable, "-m", "nightfill", "--home", "home", "enrich"]
    sessionize(trained, SHOP.last_day)
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", ON_A_FULL_DISK, "sh", *enrich],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    assert "nightfill: A disk is full" in done.stderr and "Traceback" not in done.stderr
    assert create_home(tmp_path / "recovered").lake.snapshot().night.outputs == ("fills",)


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
