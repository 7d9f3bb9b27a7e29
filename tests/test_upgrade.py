"""What the released commit stored opens whole, with its inbox gone."""

import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.monitoring.doctor import doctor
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.publish import publish
from nightfill.jobs.training.train import train
from nightfill.jobs.upkeep.backfill import backfill
from nightfill.jobs.upkeep.prune import prune
from nightfill.jobs.upkeep.retract import retract
from nightfill.simulation import LAST_DAY
from nightfill.storage.pseudonyms import resolve_user
from nightfill.web.cart_predictor import load_cart
from tests.support.database import query
from tests.support.homes import copy_of, deliver, traces, with_settings
from tests.support.recipes import small_recipes

pytestmark = pytest.mark.spark

RELEASED, ROOT, DAY = "e7df299", Path(__file__).parents[1], LAST_DAY + timedelta(days=1)
EVENTS = "SELECT user_id, item_id, event, occurred_at FROM observed_history"
UNCHANGED = (
    "SELECT path, status, rows_read, kept, duplicate, filtered, rejected, file_id FROM files",
    "SELECT item_id, title, category, available, in_catalog FROM items",
    "SELECT model, version, status, is_current FROM models",
    "SELECT user_id, gap_end, model_version FROM fills",
    "SELECT user_id, rank, model_version FROM recommendations WHERE user_id LIKE 'shopper%%'",
    "SELECT * FROM list_hits",
    "SELECT * FROM public.mine",
)


@pytest.fixture
def released(tmp_path, database_url):
    code, root = tmp_path / "code", tmp_path / "home"
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"The checkout's history lacks the released commit {RELEASED}.")
    code.mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
    (code / "nightfill/layouts/presets/native.toml").write_text('placeholders = ["since changed"]\n')
    for arguments in (["-m", "nightfill", "init", "--home"], [ROOT / "tests/support/released_home.py"]):
        subprocess.run(
            [sys.executable, *arguments, root],
            cwd=code,
            env=os.environ | {"PYTHONPATH": str(code), "NUMBA_OPT": "0"},
            check=True,
        )
    for folder in ("inbox", "catalog"):
        (root / folder).rename(tmp_path / folder)
        (root / folder).mkdir()
    return Home.open(root)


def test_a_released_home_carries_on(released, tmp_path):
    home = released
    query(home, "CREATE VIEW public.mine AS SELECT count(*) FROM observed_history; COMMIT; SELECT 1")
    events, before = set(query(home, EVENTS)), [set(query(home, text)) for text in UNCHANGED]
    assert all(before) and status(home).published_day == DAY and all(ok for _, ok, _ in doctor(home.root))

    for pattern in ("lake/commit.json", "lake/events/*/*.parquet", "bundles/registry.json"):
        damaged = copy_of(home, tmp_path / "damaged")
        max(damaged.root.glob(pattern), key=os.path.getsize).unlink()
        parts = set(damaged.root.glob("lake/*/*/*"))
        with pytest.raises(NightfillError, match="from a backup"):
            nightly(damaged, DAY)
        assert set(damaged.root.glob("lake/*/*/*")) == parts
        shutil.rmtree(damaged.root)

    publish(home)
    nightly(home, DAY)
    carol = resolve_user(home, "carol@gmail")
    assert set(query(home, EVENTS)) == {
        (carol if user == "Carol@gmail" else user, *rest) for user, *rest in events
    }
    assert [set(query(home, text)) for text in UNCHANGED] == before
    assert query(home, "SELECT count(*) - count(chance_elsewhere), max(chance_elsewhere) > 0 FROM gaps") == [
        (0, True)
    ]
    assert query(home, "SELECT bool_and(chance IS NOT NULL AND bought_here IS NOT NULL) FROM fills") == [
        (True,)
    ]
    assert load_cart(home).predict(["item-0002"], 3)

    later = DAY + timedelta(days=1)
    deliver(
        home.inbox,
        "next.csv",
        *(f"{user},item-0009,{later}" for user in ("erased", "dan@gmail", "carol@gmail")),
    )
    assert retract(home, Path("a.csv")) == 2  # b.csv has its other event too
    nightly(home, later)
    assert query(home, "SELECT user_id FROM observed_history WHERE day = %s", later) == [(carol,)]
    assert query(home, "SELECT count(*) FROM observed_history WHERE user_id = 'twice'") == [(1,)]
    prune(home)
    assert [place for text in ("@gmail", "eve@") for place in traces(home, text)] == []

    assert query(home, "SELECT item_id FROM observed_history WHERE user_id IN ('guest', '12.0')") != []
    devices = "user_id,item_id,timestamp,event,anonymous_id\n"
    rows = [
        f"twice,item-0003,{later},return,",
        f",item-0007,{later},view,phone",
        f"bob,item-0008,{later},view,phone",
    ]
    deliver(
        home.inbox,
        "orders.csv",
        *rows,
        f"erased,item-0008,{later},view,tablet",
        f",item-0001,{later},view,tablet",
        header=devices,
    )
    ids = "twice|bob|guest|12|12.0|phone|tablet|erased"
    theirs = f"SELECT user_id, item_id FROM observed_history WHERE user_id ~ '^({ids})$'"
    nightly(home, later)
    assert set(query(home, theirs)) == {("bob", "item-0008"), ("guest", "item-0004"), ("12.0", "item-0005")}

    home = with_settings(home, 'input.ids = "resolved"\nexperiment.holdout = 0.5')
    with pytest.raises(NightfillError, match="nightfill backfill"):
        nightly(home, later)
    with pytest.raises(NightfillError, match="needs every log"):
        backfill(home, later, later)
    shutil.copytree(tmp_path / "inbox", home.inbox, dirs_exist_ok=True)
    backfill(home, later, later)
    assert set(query(home, theirs)) == {("bob", "item-0007"), ("bob", "item-0008"), ("12", "item-0005")}
    groups = "SELECT DISTINCT assigned_to, source FROM assignments JOIN lists USING (user_id) ORDER BY 1"
    assert query(home, groups) == [("control", "trending"), ("treated", "model")]
    with small_recipes():
        assert "current" in {evaluation.system for evaluation in train(home, later).evaluations}
