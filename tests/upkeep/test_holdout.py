import csv
from datetime import timedelta

import pytest

from nightfill.jobs.monitoring.hits import Hits
from nightfill.jobs.nightly.night import nightly
from nightfill.jobs.report import write_report
from nightfill.jobs.upkeep.backfill import backfill
from nightfill.jobs.upkeep.erase import erase
from nightfill.jobs.upkeep.rollback import rollback
from tests.support.database import query
from tests.support.homes import SHOP, deliver, traces, with_settings

pytestmark = pytest.mark.spark

DAY, NEXT = SHOP.last_day, SHOP.last_day + timedelta(days=1)
SETTINGS = """
experiment.holdout = 0.5
lists = [{{ name = "narrow", k = 2, only = {{ items = ["item-0001", "item-0002", "item-0003"] }} }}]
exports = [{{ to = "groups.csv", query = "TABLE assignments" }}, {{ to = "{}", list = "narrow" }}]
"""
REASONS = """
SELECT held_out, every(reason_code IN ('best_seller', 'others_bought', 'in_range')), every(source = 'model')
FROM lists JOIN assignments USING (user_id) GROUP BY 1 ORDER BY 1
"""
OFFERED = """
SELECT assigned_to, list, item_id, count(*) FROM lists JOIN assignments USING (user_id)
WHERE assigned_to <> 'left_out' GROUP BY 1, 2, 3
"""


def test_a_holdout_and_exports_through_logins_a_rollback_a_backfill_and_an_erasure(trained, tmp_path):
    home = with_settings(trained, SETTINGS.format(outside := tmp_path / "narrow.csv"))
    header = "user_id,anonymous_id,item_id,timestamp,price\n"
    deliver(home.inbox, "guests.csv", *(f",phone-{n},item-0001,{DAY},1" for n in range(9)), header=header)
    nightly(home, DAY)
    assert query(home, REASONS) == [(False, False, True), (True, True, False)]
    assert query(home, "SELECT max(item_id) FROM lists WHERE list = 'narrow'") == [("item-0003",)]
    first = dict(query(home, "SELECT user_id, assigned_to FROM assignments"))

    def ids(prefix, group):
        return sorted(user for user in first if user.startswith(prefix) and first[user] == group)

    (phone, tablet, *_), (mixed, ann, *treated) = ids("phone", "control"), ids("shopper", "treated")
    [(listed,)] = query(home, "SELECT item_id FROM recommendations WHERE user_id = %s AND rank = 1", ann)
    rows = [f"{mixed},{phone},item-0002,{NEXT},5", f"newcomer,{tablet},item-0002,{NEXT},5"]
    deliver(home.inbox, "next.csv", *rows, f"{ann},,{listed},{NEXT},8", header=header)
    nightly(home, NEXT)
    del first[phone], first[tablet]
    groups = dict(query(home, "SELECT user_id, assigned_to FROM assignments"))
    assert groups == first | {mixed: "left_out", "newcomer": "control"}
    revenue = (
        "SELECT control * control_shoppers, treated * (shoppers - control_shoppers), left_out FROM experiment"
    )
    assert query(home, revenue) == [pytest.approx((1, 1, 1)), pytest.approx((5, 8, 1))]
    [compared] = Hits.load(home.store).comparisons
    assert compared.bought.revenue == {"": 13} and compared.lists["for_you"].revenue[""] >= 8
    assert "of purchases" in write_report(home).read_text()

    def state():
        return [set(query(home, f"TABLE {view}")) for view in ("assignments", "offers", "experiment")]

    before = state()
    rollback(home, home.registry.load().current)
    backfill(home, NEXT, NEXT)
    assert state() == before
    offers = "SELECT assigned_to, list, item_id, shoppers FROM offers WHERE day = %s"
    assert set(query(home, offers, NEXT)) == set(query(home, OFFERED))

    assert {"exports/groups.csv", "nightfill_data.assignments"} <= set(traces(home, "newcomer"))
    erase(home, ["newcomer"])
    assert traces(home, "newcomer") == traces(home, tablet) == []
    exported = {row[0] for row in csv.reader(outside.read_text().splitlines())}
    assert treated[0] in exported and "newcomer" not in exported
    assert treated[0] in (home.root / "exports/groups.csv").read_text()
