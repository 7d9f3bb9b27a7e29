"""Enriching and recommending in shards, here and on Spark's executors."""

import os
import uuid
from dataclasses import replace

import pyarrow as pa
import pytest
import torch

from nightfill.jobs.enrich import enrich
from nightfill.jobs.ranking import spread
from nightfill.jobs.recommend import recommend
from nightfill.jobs.sessionize import sessionize
from nightfill.jobs.weekly.train import train
from nightfill.models.ranking.recipe import RECIPES
from nightfill.settings import Compute, Spark
from nightfill.storage.shopper_table import ShopperTable
from tests.support.recipes import QUICK
from tests.test_training import EVENTS, LAST_DAY, home_with

pytestmark = pytest.mark.spark


def night(home, **sections):
    home = replace(home, settings=home.settings.model_copy(update=sections))
    enrich(home, full=True)
    recommend(home)
    histories = ShopperTable(home.lake, "enriched").read(None, ["user_id", "position", "item_id", "origin"])
    return histories, home.lake.dataset("recommendations").to_table(["user_id", "item_id", "reason"])


def test_shards_and_executors_change_nothing_and_a_small_panel_still_serves_everyone(tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "default", QUICK)
    home = home_with(tmp_path, EVENTS)
    train(home, LAST_DAY)
    sessionize(home, LAST_DAY)
    whole = night(home)
    monkeypatch.setattr(spread, "FEWEST_SHOPPERS", 150)
    assert night(home, spark=Spark(master="local[*]")) == whole
    torch.set_num_threads(2)
    assert night(home) == whole and torch.get_num_threads() == 2
    torch.set_num_threads(1)

    histories, lists = night(home, compute=Compute(panel_events=len(EVENTS) // 3))
    assert histories.drop_columns("item_id") == whole[0].drop_columns("item_id")
    assert lists["user_id"] == whole[1]["user_id"] and lists["item_id"] != whole[1]["item_id"]


def test_each_executor_process_prepares_once_and_shards_keep_their_order(home, monkeypatch):
    def prepare(home, version):
        made = f"{os.getpid()} {uuid.uuid4().hex}"
        return lambda shard: shard.append_column("worker", pa.repeat(made, len(shard)))

    monkeypatch.setattr(spread, "_shoppers_with", lambda *_: 5)
    home = replace(home, settings=home.settings.model_copy(update={"spark": Spark(master="local[*]")}))
    users = [f"{number:02}" for number in range(60)]
    index = pa.table({"user_id": users[::-1], "part": ["p"] * 60})
    rows = pa.concat_tables(spread.spread(home, prepare, None, index, "Test"))
    workers = set(rows["worker"].to_pylist())
    assert rows["user_id"].to_pylist() == users
    assert len(workers) == len({worker.split()[0] for worker in workers}) < 12
