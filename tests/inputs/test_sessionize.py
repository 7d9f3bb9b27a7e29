"""Histories depend only on the rows delivered, and a night rewrites only those that changed."""

import json
import random
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from nightfill.jobs.nightly.ingest import ingest
from nightfill.jobs.nightly.sessionize import sessionize
from nightfill.models.data.history import number_events
from nightfill.setup import create_home
from nightfill.spark import session
from tests.support.homes import END, deliver
from tests.support.lake import deliveries, histories, items_of, revisions

pytestmark = pytest.mark.spark


def test_a_night_rewrites_only_the_shoppers_that_changed(home):
    deliver(
        home.inbox,
        "a.csv",
        "1,A,2024-01-01",
        "1,C,2024-01-09",
        "2,A,2024-01-01",
        "3,A,2024-01-01",
        "3,B,2024-01-11",
    )
    ingest(home)
    sessionize(home, date(2024, 1, 10))
    before = revisions(home)
    assert ("3", "B") not in items_of(home)

    deliver(home.inbox, "late/b.csv", "1,B,2024-01-05", "2,A,2024-01-01")
    ingest(home)
    sessionize(home, date(2024, 1, 11))
    after = revisions(home)
    assert {user for user in after if after[user] != before[user]} == {"1", "3"}
    gaps = [(r["user_id"], r["previous_day"].day, r["day"].day) for r in histories(home) if r["previous_day"]]
    assert gaps == [("1", 1, 5), ("1", 5, 9), ("3", 1, 11)]
    sessionize(home, END)
    assert revisions(home) == after


ZONE = ZoneInfo("Europe/London")
START = datetime(2024, 10, 25, 21, tzinfo=UTC)  # the clocks go back on the 27th
COLUMNS = ("user_id", "anonymous_id", "item_id", "timestamp", "event", "order_id", "quantity", "status")
SHOPPERS, _draw = ["007", "7", "9" * 25], random.Random(0)


def _row(user, event, device="", order="", quantity="", status=""):
    at = START + timedelta(minutes=30 * _draw.randrange(200))
    return user, device, f"i{_draw.randrange(9)}", at, event, order, quantity, status


def _order(number):
    """Its lines share a file. What takes them back may come in any other."""
    user, device = _draw.choice([(_draw.choice("abc"), ""), ("", _draw.choice("xyz"))])
    lines = [_row(user, "purchase", device, f"#{number}", _draw.randint(1, 3)) for _ in range(3)]
    _, _, item, at, _, order, units, _ = lines[0]
    reversals = [
        [(user, device, item, at, "purchase", order, units, "refunded")],
        [("", "", _draw.choice([item, ""]), at + timedelta(hours=9), "return", order, 1, "")],
        [(user, device, item, at + timedelta(hours=30), "purchase", "", -2, "")],
    ]
    return [lines, _draw.choice(reversals)]


PLAIN = {_row(_draw.choice(SHOPPERS), _draw.choice(["view", "purchase"])) for _ in range(400)}
LOG = [  # in groups of rows
    *([row] for row in sorted(PLAIN)),
    *(group for number in range(30) for group in _order(number)),
    *([_row("", _draw.choice(["view", "cart", "remove_from_cart"]), _draw.choice("xyz"))] for _ in range(40)),
    *([_row(user, "view", device)] for user, device in ("ax", "bx", "ax", "cy")),
]


def write_share(path, groups):
    """CSV gets shop time with its offset; JSON Lines gets epoch milliseconds."""
    records = [dict(zip(COLUMNS, row, strict=True)) for group in groups for row in group]
    if path.suffix == ".csv":
        rows = ((record | {"timestamp": record["timestamp"].astimezone(ZONE)}).values() for record in records)
        deliver(
            path.parent,
            path.name,
            *(",".join(map(str, row)) for row in rows),
            header=",".join(COLUMNS) + "\n",
        )
    else:
        rows = (record | {"timestamp": int(record["timestamp"].timestamp()) * 1000} for record in records)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(scope="module")
def from_one_file(tmp_path_factory):
    home = create_home(tmp_path_factory.mktemp("whole"), timezone=ZONE.key)
    write_share(home.inbox / "all.csv", LOG)
    ingest(home)
    sessionize(home, END)
    return histories(home), sum(delivery.kept for delivery in deliveries(home))


@pytest.fixture
def set_host_zone(home, monkeypatch):
    java_zones = session(home)._jvm.java.util.TimeZone
    original = java_zones.getDefault()

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()
        java_zones.setDefault(java_zones.getTimeZone(name))

    yield set_zone
    monkeypatch.undo()
    time.tzset()
    java_zones.setDefault(original)


def test_sessions_are_shop_days_and_ties_do_not_follow_ids(from_one_file):
    rows = [row for row in from_one_file[0] if row["user_id"] in SHOPPERS]
    assert sorted((r["user_id"], r["item_id"], r["occurred_at"], r["event"]) for r in rows) == sorted(
        (user, item, at, event) for user, _, item, at, event, *_ in PLAIN
    )
    sessions = {(r["user_id"], r["day"]): r["session_events"] for r in rows if r["session_events"]}
    assert sessions == Counter((user, at.astimezone(ZONE).date()) for user, _, _, at, *_ in PLAIN)
    assert sum(row["previous_day"] is not None for row in rows) == len(sessions) - 3
    pairs = [(a, b) for a, b in pairwise(rows) if a["user_id"] == b["user_id"]]
    assert all(b["position"] == a["position"] + 1 and a["occurred_at"] <= b["occurred_at"] for a, b in pairs)
    rising = [a["item_id"] < b["item_id"] for a, b in pairs if a["occurred_at"] == b["occurred_at"]]
    assert 0.25 < sum(rising) / len(rising) < 0.75


def test_the_benchmarks_number_events_as_spark_does(from_one_file):
    rows = pa.Table.from_pylist([row for row in from_one_file[0] if row["user_id"] in SHOPPERS])
    numbered = number_events(rows.select(["user_id", "item_id", "event", "occurred_at", "day"])[::-1])
    assert (
        numbered.sort_by([("user_id", "ascending"), ("position", "ascending")])["item_id"] == rows["item_id"]
    )


@settings(
    derandomize=True,
    max_examples=2,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    seed=st.integers(0, 2**32),
    files_by_night=st.lists(st.integers(1, 6), min_size=1, max_size=3),
    host=st.sampled_from(["Pacific/Kiritimati", "America/Los_Angeles", "Asia/Kathmandu"]),
)
@example(seed=1, files_by_night=[3, 1, 4], host="America/Los_Angeles")
def test_any_split_of_a_log_gives_the_same_histories(
    from_one_file, tmp_path_factory, set_host_zone, seed, files_by_night, host
):
    set_host_zone(host)
    draw, home = random.Random(seed), create_home(tmp_path_factory.mktemp("split"), timezone=ZONE.key)
    rows = LOG + draw.choices(LOG, k=150)
    draw.shuffle(rows)
    files = sum(files_by_night)
    shares = (rows[share::files] for share in range(files))
    for count in files_by_night:
        for _ in range(count):
            write_share(home.inbox / f"{draw.random()}.{draw.choice(['csv', 'jsonl'])}", next(shares))
        ingest(home)
        sessionize(home, date(2024, 10, draw.randrange(24, 31)))
    sessionize(home, END)
    assert (histories(home), sum(delivery.kept for delivery in deliveries(home))) == from_one_file
    assert {"return", "cancel", "login"} < {row["event"] for row in from_one_file[0]}
