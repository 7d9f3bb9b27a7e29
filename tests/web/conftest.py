"""One real `nightfill serve`, on tables that are filled by hand."""

import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path

import httpx
import pyarrow as pa
import pytest

from nightfill.database.cluster import Cluster
from nightfill.database.schema import run_script
from nightfill.database.writer import writing
from nightfill.setup import create_home

DAY = date(2024, 3, 1)
ITEMS = {"tea": "drinks", "jam": "food", "sold out": "food", "milk": "drinks", "rye": "food", "ale": "drinks"}


def publish_lists(home, lists, day=DAY, unavailable=("sold out",), items=ITEMS):
    """Each shopper has bought milk twice, with tea inferred in between. The items trend in their order."""
    seen = {"origin": "observed", "event": "purchase", "occurred_at": datetime(2024, 2, 1, 9, tzinfo=UTC)}
    bought = {"item_id": "milk", "fill_rank": None, **seen}
    guess = dict.fromkeys(bought) | {"item_id": "tea", "origin": "inferred", "fill_rank": 1}
    flags = {"suggestible": True, "in_catalog": True}
    tables = {
        "night": [{"day": day, "model_version": "v1", "timezone": "UTC"}],
        "items": [
            {"item_id": item, "category": category, "available": item not in unavailable, **flags}
            for item, category in items.items()
        ],
        "trending": [
            {"rank": rank, "item_id": item, "category": category, "score": 0.1, "reason": "popular"}
            for rank, (item, category) in enumerate(items.items(), 1)
        ],
        "recommendations": [
            {"user_id": user, "rank": rank, "item_id": item, "score": 0.5, "source": "model", "day": day}
            for user, listed in lists.items()
            for rank, item in enumerate(listed, 1)
        ],
    }
    history = [
        {"user_id": user, "position": position, **row}
        for user in lists
        for position, row in enumerate([bought, guess, bought], 1)
    ]
    with writing(home) as database:
        run_script(database.connection, "DELETE FROM history")
        database.copy("history", pa.Table.from_pylist(history).to_batches())
        for table, rows in tables.items():
            database.replace(table, pa.Table.from_pylist(rows))
        database.add_missing_indexes()


@contextmanager
def serving(home):
    command = [Path(sys.executable).with_name("nightfill"), "serve", "--home", home.root, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[2]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                yield client
        finally:
            process.terminate()


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    made = create_home(tmp_path_factory.mktemp("shop"))
    yield made
    Cluster(made.root).stop()


@pytest.fixture(scope="package")
def before_any_night(shop):
    with serving(shop) as client:
        yield client, client.get("/health")


@pytest.fixture
def publish(shop):
    return lambda *arguments, **options: publish_lists(shop, *arguments, **options)


@pytest.fixture
def api(before_any_night, publish):
    publish({"ann": ["rye", "sold out", "tea"]})
    return before_any_night[0]
