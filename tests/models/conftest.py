from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pytest
import torch

from nightfill.models.candidate import train_candidate
from nightfill.models.catalog import Catalog
from nightfill.models.log import Log
from nightfill.models.recipe import RECIPES, Recipe
from nightfill.simulation import Shop

QUICK = replace(Recipe().with_networks(width=16, layers=1, max_epochs=2), blend_queries=150, blend_epochs=4)


@contextmanager
def small_recipes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RECIPES, "default", QUICK)
        # Untrained networks with no evidence: a bad candidate.
        patch.setitem(RECIPES, "paper", replace(QUICK.with_networks(learning_rate=0), blends=False))
        yield


def make_log(events, titles=None, unavailable=(), listed=()):
    """From a table, or from (shopper, item, day number[, kind]) tuples."""
    if not isinstance(events, pa.Table):
        rows = [(*event, "purchase")[:4] for event in events]
        user, item, day, kind = zip(*rows, strict=True)
        times = pa.array([d * 86_400 for d in day], pa.timestamp("s"))
        events = pa.table({"user_id": user, "item_id": item, "timestamp": times, "event": kind})
    events = events.append_column("occurred_at", events["timestamp"])
    events = events.append_column("day", events["timestamp"].cast(pa.date32()))
    ids = sorted({*events["item_id"].to_pylist(), *listed})
    items = {
        "item_id": ids,
        "title": pa.array([(titles or {}).get(item) for item in ids], pa.string()),
        "category": pa.nulls(len(ids), pa.string()),
        "available": [item not in unavailable for item in ids],
        "suggestible": [item != "postage" for item in ids],
        "in_catalog": [item in listed for item in ids],
    }
    return Log.from_events(events, Catalog.from_table(pa.table(items)))


def train_quickly(log, current=None, recipe=QUICK):
    return train_candidate(log, recipe, current, torch.device("cpu"), lambda steps, label: steps)


@pytest.fixture(scope="session")
def simulated():
    shop = Shop(shoppers=800, items=120, days=40)
    titles = dict(zip(shop.catalog["item_id"].to_pylist(), shop.catalog["title"].to_pylist(), strict=True))
    return pa.concat_tables(shop.logs()), titles


@pytest.fixture(scope="session")
def log(simulated):
    return make_log(*simulated)


@pytest.fixture(scope="session")
def last_week(log):
    """The candidate of a training that ended a week before the log does."""
    return train_quickly(log.before(log.last_day - 6))
