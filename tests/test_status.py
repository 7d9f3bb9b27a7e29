"""Monitoring, on a lake that is written by hand."""

import json
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from nightfill.jobs.monitoring import doctor
from nightfill.jobs.monitoring.hit_tracking import count_hits, track_hits
from nightfill.jobs.monitoring.hits import Hits
from nightfill.jobs.monitoring.schedule import expected_day, keeps_waiting, missing_day
from nightfill.jobs.monitoring.status import status
from nightfill.jobs.monitoring.status_metrics import StatusMetrics
from nightfill.jobs.monitoring.vitals import record_vitals
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import Interactions
from nightfill.setup import create_home
from nightfill.storage.deliveries import Delivery
from nightfill.storage.night import Night
from nightfill.storage.runs import TRAINING_LOCK, Run, Runs
from nightfill.storage.schemas import EVENTS, HISTORIES, ITEMS, RECOMMENDATIONS, TRENDING
from nightfill.storage.shopper_table import ShopperTable

NOW = datetime.now(UTC)
YESTERDAY = NOW.date() - timedelta(days=1)


def ago(days):
    return YESTERDAY - timedelta(days=days)


def deliver(home, counts, **facts):
    """Events by day, every fourth on a new item."""
    rows = [
        {"day": day, "event": "view", "item_id": "tea" if number % 4 else "new"}
        for day, count in counts.items()
        for number in range(count)
    ]
    days = {"first_day": min(counts, default=None), "last_day": max(counts, default=None)}
    file = {"file_id": "f", "path": "f", "status": "loaded", "ingested_at": NOW, "rows_read": len(rows)}
    with home.lake.transaction() as lake:
        lake.append("events", pa.Table.from_pylist(rows, EVENTS))
        lake.save_deliveries([*lake.deliveries, Delivery(**file | days | facts)])


def publish(home, day=YESTERDAY, version=None):
    with home.lake.transaction() as lake:
        lake.commit.night = lake.commit.listed = Night(day=day, bundle=version)
    record_vitals(home, lake)


def record(home, step, ending, at=NOW):
    runs = Runs.load(home.store)
    runs.runs.append(Run(run_id=step + ending, step=step, status=ending, started_at=at, error="Oops."))
    runs.save(home.store)


def test_a_fresh_night_shows_its_volume_missing_days_and_unknown_items(home, cli):
    closed = {ago(days) for days in range(2, 60, 7)}
    deliver(home, {ago(days): 40 for days in range(60) if ago(days) not in closed} | {ago(5): 1, ago(0): 20})
    home.registry.add("v1", {"vocabulary.json": b'["tea"]'})
    publish(home, version="v1")
    done = cli("status", "--json", "--home", home.root)
    found = json.loads(done.stdout)
    assert (done.returncode, found["problems"], found["missing_days"]) == (0, [], [str(ago(5))])
    assert found["volumes"][-1] == {"day": str(YESTERDAY), "events": 20, "usual": 40, "missing": False}
    text = generate_latest(StatusMetrics(status(home))).decode()
    gauges = {
        sample.name: sample.value for each in text_string_to_metric_families(text) for sample in each.samples
    }
    assert (gauges["nightfill_unknown_item_ratio"], gauges["nightfill_stale"]) == (0.25, 0)
    assert "nightfill_bundle_age_seconds" not in gauges


def test_an_old_night_is_stale_and_so_is_a_long_outage(home, cli):
    deliver(home, {ago(days): 5 for days in range(100, 140)})
    publish(home, ago(100))
    done = cli("status", "--home", home.root)
    assert done.returncode == 1 and f"stale: it ends with {ago(100)}" in done.stdout
    publish(home)
    assert "had no delivery" in status(home).problems[0] and len(status(home).missing_days) == 28


@pytest.mark.parametrize(("now", "day"), [("00:30", 8), ("07:59", 8), ("08:01", 9), ("23:59", 9)])
def test_a_night_is_expected_once_it_has_had_its_wait_and_its_time(tmp_path, now, day):
    home = create_home(tmp_path, timezone="Asia/Tokyo")
    assert expected_day(home, datetime.fromisoformat(f"2025-03-10T{now}+09:00")) == date(2025, 3, day)


def test_a_failure_stands_until_it_is_made_up_for(home):
    deliver(home, {YESTERDAY: 5})
    publish(home)
    for step in ("enrich", "train"):
        record(home, step, "failed", datetime.now(UTC))
    assert status(home).problems == ["The last enrich failed. Oops.", "The last train failed. Oops."]
    publish(home)
    assert status(home).problems == ["The last train failed. Oops."]
    with home.store.lock(TRAINING_LOCK):
        record(home, "train", "running")
        assert status(home).problems == []
    assert status(home).problems == ["The last train was cut short. Run it again."]


@pytest.mark.parametrize("delivery", [{YESTERDAY: 30}, {}], ids=["events", "an empty file"])
def test_a_night_waits_for_its_day_until_the_time_is_up(home, delivery):
    deliver(home, {ago(days): 40 for days in range(1, 20)} | {YESTERDAY: 2})
    assert not keeps_waiting(home, YESTERDAY, NOW)  # the home is younger than the run
    record(home, "ingest", "succeeded", NOW - timedelta(days=1))
    late = NOW - timedelta(hours=3)
    assert keeps_waiting(home, YESTERDAY, NOW)
    assert not keeps_waiting(home, YESTERDAY, late) and missing_day(home, YESTERDAY, late)
    deliver(home, delivery)
    assert not keeps_waiting(home, YESTERDAY, NOW)


def test_a_file_whose_rows_are_all_filtered_marks_no_holiday(home):
    deliver(home, {ago(days): 40 for days in range(1, 20)})
    deliver(home, {}, rows_read=40, filtered=40)
    record(home, "ingest", "succeeded", NOW - timedelta(days=1))
    publish(home)
    assert missing_day(home, YESTERDAY, NOW) == YESTERDAY and "had no delivery" in status(home).problems[0]


def test_a_feed_that_is_always_a_day_late_alarms_only_when_it_stops(home):
    record(home, "ingest", "succeeded", NOW - timedelta(days=30))
    deliver(home, {ago(days): 40 for days in range(9, 40)})
    publish(home, ago(8))
    for back in range(7, 0, -1):
        deliver(home, {ago(back + 1): 40})
        assert not keeps_waiting(home, ago(back), NOW)
        publish(home, ago(back))
    assert missing_day(home, YESTERDAY, NOW) == ago(1)
    deliver(home, {ago(1): 40})
    publish(home)
    assert (status(home).problems, status(home).missing_days) == ([], [])


def test_an_outage_never_becomes_the_usual_delay(home):
    record(home, "ingest", "succeeded", NOW - timedelta(days=30))
    deliver(home, {ago(days): 40 for days in range(12, 50)})
    publish(home, ago(12))
    for back in range(11, -1, -1):
        assert missing_day(home, ago(back), NOW)
        publish(home, ago(back))


PAIRS = st.tuples(st.sampled_from("abc"), st.sampled_from("wxyz"))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(PAIRS, min_size=1), st.sets(PAIRS))
def test_hits_are_the_distinct_purchases_that_were_listed(bought, listed):
    purchases = pa.Table.from_pylist([{"day": YESTERDAY, "user_id": u, "item_id": i} for u, i in bought])
    lists = pa.Table.from_pylist(
        [{"user_id": u, "item_id": i, "rank": 1} for u, i in listed], RECOMMENDATIONS
    )
    (counted,) = count_hits(purchases, lists.select(["user_id", "item_id", "rank"])).to_pylist()
    assert counted == {
        "day": YESTERDAY,
        "purchases": len(set(bought)),
        "hits": len(set(bought) & listed),
        "listed_purchases": sum(user in dict(listed) for user, _ in set(bought)),
    }


@pytest.mark.parametrize("published", [True, False])
def test_only_later_purchases_count_and_only_against_published_lists(home, published):
    events = [(ago(1), "tea", "purchase"), (ago(0), "tea", "purchase"), (ago(0), "jam", "purchase")]
    events += [(ago(0), "ale", "view"), (ago(0), "post", "purchase")]
    rows = [{"user_id": "ann", "day": day, "item_id": item, "event": kind} for day, item, kind in events]
    history = pa.Table.from_pylist([row | {"position": n} for n, row in enumerate(rows)], HISTORIES)
    lists = [{"list": "for_you", "user_id": "ann", "item_id": item, "rank": 1} for item in ("tea", "ale")]
    names = [{"item_id": item, "product_id": item} for item in ("tea", "jam", "ale", "post")]
    flags = {"available": True, "in_catalog": True}
    items = pa.Table.from_pylist([row | flags | {"suggestible": row != names[3]} for row in names], ITEMS)
    trending = [row | {"rank": rank, "score": 0.1} for rank, row in enumerate(names[1::-1], 1)]
    publish(home, ago(1 if published else 2))
    with home.lake.transaction() as lake:
        index = pa.table({"user_id": ["ann"], "basis": ["1"]})
        ShopperTable(lake, "histories").update(
            lake.append("histories", history), index, pa.array([], "string")
        )
        lake.append("recommendations", pa.Table.from_pylist(lists, RECOMMENDATIONS))
        lake.append("trending", pa.Table.from_pylist(trending, TRENDING))
        lake.append("items", items)
        lake.commit.night, lake.commit.listed = Night(day=YESTERDAY), Night(day=ago(1))
    for _ in range(2):
        track_hits(home, lake, Interactions.from_history(history, Catalog.from_table(items)))
    hits = Hits.load(home.store)
    assert [(row.day, row.purchases, row.hits) for row in hits.days] == [(YESTERDAY, 3, 1)] * published
    # Each rule has one place, which it fills from what was known the night before.
    held = [
        {name: (p.repeats, p.new) for name, p in {"all": c.bought, **c.rules}.items()}
        for c in hits.comparisons
    ]
    assert held == [{"all": (1, 1), "most_bought": (1, 0), "trending": (0, 1)}] * published


def failures(folder):
    return {finding.subject: finding.text for finding in doctor.doctor(folder) if not finding.ok}


def test_the_doctor_passes_this_machine(tmp_path, database_url):
    assert failures(create_home(tmp_path).root) == {}


def test_the_doctor_gives_a_fix_for_each_failure(home, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTFILL_SCHEDULE__NIGHTLY", "at two")
    monkeypatch.setenv("NIGHTFILL_COMPUTE__DEVICE", "cuda:99")
    monkeypatch.setenv("NIGHTFILL_DATABASE__URL", f"postgresql://ann:s3cret@/shop?host={tmp_path}")
    monkeypatch.setenv("NIGHTFILL_SPARK__MASTER", "spark://127.0.0.1:port")
    found = failures(home.root)
    fixes = {
        "Settings": "as cron",
        "Spark": "spark.master",
        "Postgres": "database.url",
        "GPU": "compute.device",
    }
    assert found.keys() == fixes.keys() and all(fixes[subject] in found[subject] for subject in fixes)
    assert "s3cret" not in str(found)


def test_the_doctor_finds_a_secret_that_others_can_read(tmp_path, database_url):
    home = create_home(tmp_path)
    home.root.chmod(0o755)
    (home.root / "nightfill.toml").write_text('[serve]\ntoken = "s3cret"')
    (home.root / "nightfill.toml").chmod(0o644)
    assert "chmod" in failures(home.root)["Settings"]
