"""Nothing that holds shoppers' data is open to other users, or outlives its purpose."""

import signal
import stat
import subprocess
import sys
from datetime import date

import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.report import write_report
from nightfill.jobs.run import run
from nightfill.jobs.upkeep.erase import erase
from nightfill.jobs.upkeep.prune import prune
from tests.support.homes import deliver, traces
from tests.support.lake import write_night

pytestmark = pytest.mark.spark

KILLED_AFTER_INGEST = """
import os, pathlib, signal, sys
from nightfill.home import Home
from nightfill.jobs.nightly.ingest import ingest

ingest(Home.open(pathlib.Path(sys.argv[1])))
os.killpg(0, signal.SIGKILL)
"""


def open_to_others(home):
    paths = (
        path for path in home.root.rglob("*") if path.name != "nightfill.toml" and "lock" not in path.name
    )
    return [path for path in paths if path.stat().st_mode & stat.S_IRWXO]


def test_a_new_home_is_closed_to_others_and_to_its_group(home, tmp_path):
    deliver(tmp_path, "private.csv", "ann,A,2024-01-01")
    run(home, [tmp_path / "private.csv"])
    write_report(home)
    assert open_to_others(home) == [] and stat.S_IMODE(home.root.stat().st_mode) == 0o701


def test_an_open_home_is_closed_and_its_group_keeps_its_rights(home):
    write_night(home, {"ann": ["tea"]})
    paths = [path for path in home.root.rglob("*") if path.name != "nightfill.toml"]
    for path in paths:
        path.chmod(0o2775 if path.is_dir() else 0o664)
    prune(home)
    assert open_to_others(home) == []
    assert all(path.stat().st_mode & stat.S_IWGRP for path in paths if path.is_dir())


def test_a_killed_sparks_files_are_private_and_go_with_the_next_erasure(home, tmp_path, monkeypatch):
    deliver(home.inbox, "a.csv", "ann,A,2024-01-01")
    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path / "spark"))
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_INGEST, home.root], start_new_session=True)
    [folder] = (tmp_path / "spark").iterdir()
    assert killed.returncode == -signal.SIGKILL and list(folder.rglob("blockmgr-*"))
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    erase(home, ["ann"])
    assert list(folder.glob("scratch/*")) == []


def test_an_id_or_email_in_the_wrong_column_is_not_kept(home):
    deliver(home.inbox, "some.csv", *["bob,A,2024-01-01"] * 3, "2024-01-01,A,ann@example.com", "x,A,cy-77")
    deliver(home.inbox, "all.csv", "2024-01-01,A,ann@example.com")
    with pytest.raises(NightfillError, match=r"all\.csv"):
        nightly(home, date(2024, 1, 1))
    erase(home, ["cy-77"])
    assert traces(home, "ann@") == traces(home, "cy-77") == []
