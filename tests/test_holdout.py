"""The holdout on a lake that is written by hand. tests/upkeep/test_holdout.py runs whole nights."""

from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa
import pytest

from nightfill.database.writer import writing
from nightfill.errors import NightfillError
from nightfill.jobs.holdout.assignment import assign
from nightfill.jobs.holdout.offers import record_offers
from nightfill.jobs.holdout.result import measure
from nightfill.jobs.nightly.publish import publish_holdout
from nightfill.jobs.upkeep.repair import repair
from nightfill.models.evaluation.experiment import draw_control
from nightfill.setup import create_home
from nightfill.storage.night import Night
from nightfill.storage.schemas import EVENTS, HISTORIES, RECOMMENDATIONS
from nightfill.storage.shopper_table import ShopperTable
from tests.support.database import query
from tests.support.homes import with_settings
from tests.support.lake import table

IDS = [f"id{number}" for number in range(40)]
IS_CONTROL = dict(zip(IDS, draw_control(IDS, "holdout", 0.5), strict=True))
CONTROL, TREATED = ([user for user in IDS if IS_CONTROL[user] == wanted] for wanted in (True, False))
RESULT = "SELECT metric, currency, control, treated, shoppers, left_out FROM experiment"


def day(number):
    return date(2024, 3, 1) + timedelta(days=number)


@pytest.fixture
def home(tmp_path, database_url):
    return with_settings(create_home(tmp_path), "experiment.holdout = 0.5")


def night(home, number, shoppers, purchases=(), logins=()):
    """The shoppers' histories hold only those purchases. Returns who is held out."""
    users = pa.chunked_array([shoppers], pa.string())
    with home.lake.transaction() as lake:
        lake.commit.night = Night(day=day(number), events_below=1)
        rows = [row | {"event": "purchase", "day": day(row["day"])} for row in purchases]
        part, histories = (
            lake.append("histories", pa.Table.from_pylist(rows, HISTORIES)),
            ShopperTable(lake, "histories"),
        )
        histories.update(
            part, pa.table({"user_id": users, "basis": users}), histories.index()[0].combine_chunks()
        )
        events = [
            {"number": 0, "anonymous_id": device, "user_id": user, "day": day(number)}
            | {"occurred_at": datetime.combine(day(number), time(hour), UTC)}
            for hour, (device, user) in enumerate(logins)
        ]
        lake.append("events", pa.Table.from_pylist(events, EVENTS))
        held_out = set(assign(home, lake, users).to_pylist())
        lists = [
            {"list": "for_you", "user_id": u, "item_id": "tea" if u in held_out else "jam"} for u in shoppers
        ]
        lake.replace("recommendations", pa.Table.from_pylist(lists, RECOMMENDATIONS))
        record_offers(home, lake)
        measure(home, lake)
    with writing(home) as database:
        publish_holdout(database, home.lake.snapshot())
    return held_out


def test_it_is_off_by_default(home):
    assert night(with_settings(home, ""), 0, IDS) == set()
    assert [query(home, f"TABLE {view}") for view in ("assignments", "offers", "experiment")] == [[]] * 3


def test_the_first_assignment_stands_until_the_experiment_is_renamed(home):
    assert night(home, 0, IDS) == set(CONTROL)
    assert night(with_settings(home, "experiment.holdout = 0.01"), 1, IDS) == set(CONTROL)
    assert night(with_settings(home, ""), 2, [*IDS, "newcomer"]) == set()
    night(with_settings(home, ""), 9, IDS)
    assert query(home, "SELECT since, through, shoppers FROM experiment") == [(day(1), day(2), 40)]

    renamed = with_settings(home, 'experiment = { holdout = 0.5, name = "second" }')
    night(renamed, 10, IDS[:5])
    assert (second := night(renamed, 10, IDS)) != set(CONTROL)
    assert query(home, "SELECT since, shoppers, control FROM experiment") == [(day(11), 0, None)]
    offers = (
        "SELECT experiment, day, item_id, shoppers FROM offers WHERE assigned_to = 'control' ORDER BY day"
    )
    assert query(home, offers) == [
        ("holdout", day(0), "tea", len(CONTROL)),
        ("holdout", day(1), "tea", len(CONTROL)),
        ("second", day(10), "tea", len(second)),
    ]


def test_a_guests_draw_follows_their_first_login(home):
    (phone, kiosk, tablet, ann, bob), (cat, newcomer, later) = CONTROL[:5], TREATED[:3]
    night(home, 0, [phone, kiosk, tablet, ann, bob, cat])
    logins = [(phone, cat), (tablet, ann), (kiosk, newcomer), (kiosk, later)]
    assert night(home, 1, [ann, bob, cat, newcomer, later], logins=logins) == {ann, bob, newcomer}
    assert set(query(home, "SELECT user_id, assigned_to, assigned_on FROM assignments")) == {
        *((user, "control", day(0)) for user in (ann, bob, newcomer)),
        (cat, "left_out", day(0)),
        (later, "treated", day(1)),
    }
    assert query(home, "SELECT shoppers, left_out FROM experiment") == [(3, 1)]


def test_only_later_standing_purchases_count_and_currencies_stay_apart(home):
    (ann, bob), cat = CONTROL[:2], TREATED[0]
    euros = {"price": 3, "currency": "EUR"}
    purchases = [
        {"user_id": ann, "day": 0, **euros},
        {"user_id": ann, "day": 1, "undone_on": day(2), **euros},
        {"user_id": ann, "day": 1, "order_id": "1", "quantity": 2, **euros},
        {"user_id": ann, "day": 1, "order_id": "1", **euros},
        {"user_id": ann, "day": 1, "order_id": "2"},
        {"user_id": cat, "day": 1, "price": 900, "currency": "JPY"},
        {"user_id": cat, "day": 2, "price": 7},
        {"user_id": cat, "day": 2, **euros},
    ]
    night(home, 0, [ann, bob, cat])
    night(home, 2, [ann, bob, cat], purchases)
    assert query(home, RESULT) == [
        ("orders", None, 1, 2, 3, 0),
        ("net_revenue", "EUR", 4.5, 3, 3, 0),
        ("net_revenue", None, 0, 7, 3, 0),
        ("net_revenue", "JPY", 0, 900, 3, 0),
    ]


def test_lost_draws_are_not_drawn_again_unasked(home):
    night(home, 0, IDS)
    with home.lake.transaction() as lake:
        lake.commit.night = None  # so that the repair runs no night
    next(home.root.glob("lake/draws/*/*.parquet")).unlink()
    with pytest.raises(NightfillError, match=r"Only a backup.*experiment\.holdout"):
        list(repair(home))
    assert "were dropped" in " ".join(repair(with_settings(home, "")))
    assert not len(table(home, "offers"))
