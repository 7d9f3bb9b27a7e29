"""Enriching and recommending in shards, here and on Spark's executors."""

import os
import uuid
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch

from nightfill.jobs import panel
from nightfill.jobs.nightly import sharding
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.training.train import train
from nightfill.models.ranking.recipe import RECIPES
from nightfill.settings import Compute, Spark
from nightfill.spark import run_tasks, session
from nightfill.storage.schemas import IS_FOR_YOU
from nightfill.storage.snapshot import Snapshot
from tests.support.homes import SHOP, home_with
from tests.support.lake import table, write_night
from tests.support.recipes import QUICK

pytestmark = pytest.mark.spark

EVENTS, LAST_DAY = pa.concat_tables(SHOP.logs()), SHOP.last_day
LAST_VISITORS = set(EVENTS.filter(pc.field("timestamp").cast(pa.date32()) == LAST_DAY)["user_id"].to_pylist())


def night(home, **sections):
    home = replace(home, settings=home.settings.model_copy(update=sections))
    enrich(home, full=True)
    recommend(home)
    fills = table(home, "fills").select(["user_id", "gap_end", "item_id"])
    lists = table(home, "recommendations").sort_by(
        [(key, "ascending") for key in ("user_id", "list", "rank")]
    )
    return fills, lists.select(["list", "user_id", "item_id", "reason"])


def test_shards_and_executors_change_nothing_and_a_small_panel_still_serves_everyone(tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "default", QUICK)
    home = home_with(tmp_path, EVENTS)
    train(home, LAST_DAY)
    sessionize(home, LAST_DAY)
    whole = night(home)
    monkeypatch.setattr(sharding, "FEWEST_SHOPPERS", 150)
    assert night(home, spark=Spark(master="local[*]")) == whole
    torch.set_num_threads(2)
    assert night(home) == whole and torch.get_num_threads() == 2
    torch.set_num_threads(1)

    monkeypatch.setattr(panel, "SHARD_EVENTS", len(EVENTS) // 4)
    large = {"compute": Compute(panel_events=len(EVENTS) // 3)}
    fills, lists = night(home, **large)
    assert fills.drop_columns("item_id") == whole[0].drop_columns("item_id")
    lists, usual = (rows.filter(IS_FOR_YOU) for rows in (lists, whole[1]))
    assert lists["user_id"] == usual["user_id"] and lists["item_id"] != usual["item_id"]

    home = replace(home, settings=home.settings.model_copy(update=large))
    lake = home.lake.snapshot()
    begun = Snapshot(lake.store, lake.commit.model_copy(update={"night": lake.night.with_outputs()}))
    for sample in (
        panel.training_panel(home, LAST_DAY),
        *(panel.panel_of_night(home, when, panel.nights_products(lake)) for when in (lake, begun)),
    ):
        recent = sample.for_lists()
        assert len(recent) <= len(EVENTS) // 3
        assert (
            set(recent.user_ids.take(recent.user[recent.day == recent.last_day]).to_pylist()) == LAST_VISITORS
        )


def test_an_updated_panel_equals_a_new_one_and_only_changed_shoppers_are_written(tmp_path):
    home, next_day = home_with(tmp_path, EVENTS), LAST_DAY + timedelta(days=1)
    first, second = pc.unique(EVENTS["item_id"]).to_pylist()[:2]

    def written(day, limit=10**7):
        sized = replace(
            home, settings=home.settings.model_copy(update={"compute": Compute(panel_events=limit)})
        )
        ingest(sized)
        sessionize(sized, day)
        with home.lake.transaction() as lake:
            before = lake.parts("panel")
            panel.update_panel(sized, lake)
            stored, new = panel.nights_panel(lake), panel.training_panel(sized, day)
            assert (stored.to_table(), stored.share) == (new.to_table(), new.share)
            added = [part for part in lake.parts("panel") if part not in before]
            return set(lake.dataset("panel", added).to_table()["user_id"].to_pylist())

    everyone, regular = written(LAST_DAY), min(LAST_VISITORS)
    assert everyone == set(EVENTS["user_id"].to_pylist()) and not written(LAST_DAY)
    visits = "".join(f"{user},{first},{next_day}\n" for user in (regular, "newcomer"))
    (home.inbox / "next.csv").write_text(f"user_id,item_id,timestamp\n{visits}")
    assert written(next_day) == {regular, "newcomer"}
    (home.catalog / "new.csv").write_text(f"item_id,product_id\nlarge,{first}\n")
    (home.inbox / "back.csv").write_text(
        f"user_id,item_id,timestamp,event\nnewcomer,{first},{next_day},return\n"
    )
    assert not written(next_day)
    assert not written(next_day, limit=len(EVENTS) // 3)
    (home.catalog / "variants.csv").write_text(f"item_id,product_id\n{first},both\n{second},both\n")
    assert written(next_day) == everyone


def test_each_executor_process_prepares_once_and_shards_keep_their_order(home, monkeypatch):
    def prepare(home, lake):
        made = f"{os.getpid()} {uuid.uuid4().hex}"
        return lambda shard: shard.append_column("worker", pa.repeat(made, len(shard)))

    monkeypatch.setattr(sharding, "shoppers_with", lambda *_: 5)
    home = replace(home, settings=home.settings.model_copy(update={"spark": Spark(master="local[*]")}))
    write_night(home, {})
    users = [f"{number:02}" for number in range(60)]
    index = pa.table({"user_id": users[::-1], "part": ["p"] * 60})
    rows = pa.concat_tables(sharding.map_shards(home, home.lake.snapshot(), prepare, index, "Test"))
    workers = set(rows["worker"].to_pylist())
    assert rows["user_id"].to_pylist() == users
    assert len(workers) == len({worker.split()[0] for worker in workers}) < 12


def test_local_tasks_follow_credentials_that_change_after_spark_has_started(home, monkeypatch):
    def token():
        return run_tasks(session(home), lambda _: os.environ.get("AWS_SESSION_TOKEN"), 1)[0]

    assert token() is None
    monkeypatch.setenv("AWS_SESSION_TOKEN", "dummy")
    assert token() == "dummy"
    monkeypatch.delenv("AWS_SESSION_TOKEN")
    assert token() is None
