"""The weekly job in a home, on real Spark and Postgres."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from nightfill.errors import NightfillError
from nightfill.jobs.experiments.evaluate import evaluate
from nightfill.jobs.experiments.reproduce import reproduce
from nightfill.jobs.nightly.enrich import enrich
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.nightly.publish import publish_records
from nightfill.jobs.nightly.recommend import recommend
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.jobs.training.train import train
from nightfill.jobs.upkeep.rollback import rollback
from nightfill.simulation import Shop
from tests.support.database import query, row_versions
from tests.support.homes import home_with
from tests.support.lake import histories, table
from tests.support.recipes import small_recipes

pytestmark = pytest.mark.spark

LAST_DAY = date(2024, 6, 30)
CUT_OFF = LAST_DAY - timedelta(days=7)
EVENTS = pa.concat_tables(Shop(shoppers=500, items=120, days=50, last_day=LAST_DAY).logs())


@pytest.fixture(autouse=True)
def small():
    with small_recipes():
        yield


def test_the_gate_and_rollback(tmp_path, database_url):
    home = home_with(tmp_path, EVENTS)
    assert train(home, LAST_DAY - timedelta(days=48)).status == "skipped"
    first = train(home, CUT_OFF)
    nightly(home, LAST_DAY)
    published = row_versions(home, "history"), row_versions(home, "recommendations")

    paper = home.settings.train.model_copy(update={"recipe": "paper"})
    bad = train(replace(home, settings=home.settings.model_copy(update={"train": paper})), LAST_DAY)
    older = train(home, CUT_OFF - timedelta(days=1))
    nightly(home, LAST_DAY)
    assert (bad.status, older.status) == ("refused", "refused")
    assert "significantly worse" in bad.reason and "later days" in older.reason
    assert (row_versions(home, "history"), row_versions(home, "recommendations")) == published
    assert query(home, "SELECT reason FROM models WHERE version = %s", bad.version) == [(bad.reason,)]

    second = train(home, LAST_DAY)
    publish_records(home)
    systems = query(home, "SELECT DISTINCT system FROM evaluations WHERE version = %s", second.version)
    assert {"candidate", "current", "sasrec", "trending", "enrichment_lift"} <= {name for (name,) in systems}
    nightly(home, LAST_DAY)
    versions = "SELECT model_version FROM fills UNION SELECT model_version FROM recommendations"
    assert query(home, versions) == [(second.version,)]
    assert rollback(home).version == first.version
    assert query(home, versions) == [(first.version,)]

    (home.root / "bundles" / second.version / "served.safetensors").write_bytes(b"damaged")
    with pytest.raises(NightfillError, match="checksum"):
        rollback(home, second.version)
    assert home.registry.load().current == first.version


def test_noise_after_a_cut_off_changes_no_bundle_fill_or_list(tmp_path):
    later = pc.field("timestamp").cast(pa.date32()) > CUT_OFF
    future, random = EVENTS.filter(later), np.random.default_rng(0)
    noise = {
        "user_id": [f"shopper-{number:04}" for number in random.integers(900, size=len(future))],
        "item_id": [f"item-{number:04}" for number in random.integers(200, size=len(future))],
        "timestamp": future["timestamp"],
        "event": future["event"],
        "title": [f"noise {number}" for number in range(len(future))],
    }
    noisy = pa.concat_tables([EVENTS.filter(~later), pa.table(noise)], promote_options="default")
    results = []
    for name, events in {"real": EVENTS, "noisy": noisy}.items():
        home = home_with(tmp_path / name, events)
        version = train(home, CUT_OFF).version  # it ends in the checksum of all the bundle's files
        sessionize(home, CUT_OFF)
        enrich(home)
        recommend(home)
        fills, lists = table(home, "fills"), table(home, "recommendations")
        results.append((version, histories(home), fills, lists))
    assert results[0] == results[1] and len(lists) > 4000


def test_evaluate_and_reproduce(tmp_path):
    home = home_with(tmp_path, EVENTS)
    scores = evaluate(home, None, None)
    ndcg = {(e.protocol, e.system): e.value for e in scores if e.metric == "ndcg@10"}
    assert ndcg["replay", "nightfill"] > ndcg["replay", "trending"] > 0
    [hidden] = {e.queries for e in scores if e.protocol == "gap_recovery"}
    assert sum(e.queries for e in scores if e.metric == "right") == hidden
    rows, plot = reproduce(home, 2)
    assert [row.system[0] for row in rows[:9]] == list("123456789") and plot.exists()
