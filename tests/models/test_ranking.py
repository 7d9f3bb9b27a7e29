import re

import numpy as np
import pytest

from nightfill.models.evidence import columns as c
from nightfill.models.evidence.gather import Evidence
from nightfill.models.gaps import Gaps
from nightfill.models.log import to_date
from nightfill.models.ranker import Ranker
from nightfill.models.reasons import Reasons
from nightfill.models.trending import Trending
from tests.models.conftest import make_log


@pytest.fixture(params=["model", "trending"])
def lists(request, last_week):
    """Each shopper's list, by id."""

    def recommend(log, k=10, repeats=True):
        model = last_week.bundle.served.bind(log.catalog)
        users = np.arange(len(log.user_ids))
        if request.param == "model":
            items = Ranker(model, log, repeats).recommend(users, k).items
        else:
            items = Trending(log, repeats).recommend(log, users, k).items
        named = [log.catalog.ids.take(row[row >= 0]).to_pylist() for row in items]
        return dict(zip(log.user_ids.to_pylist(), named, strict=True))

    return recommend


def test_repeats_are_suggested_only_where_people_rebuy(lists):
    once = [("a", "x", 1), ("a", "y", 2), ("b", "x", 1), ("b", "z", 2)]
    assert lists(make_log(once)) == {"a": ["z"], "b": ["y"]}
    again = make_log([*once, ("a", "x", 3)])
    assert sorted(lists(again)["b"]) == ["x", "y", "z"]
    assert lists(again, repeats=False)["b"] == ["y"]


def test_fees_and_unavailable_items_are_never_listed(lists):
    log = make_log(
        [(u, item, d) for u in "ab" for d in (1, 2) for item in ("postage", "gone", "x")],
        None,
        ["gone"],
        ["new"],
    )
    assert sorted(lists(log)["a"]) == ["new", "x"]


def test_an_item_first_seen_today_is_listed_tonight(lists):
    old = [(f"u{n}", f"i{(n + day) % 40}", day) for n in range(60) for day in (1, 5, 9)]
    assert "hit" in lists(make_log(old + [(f"u{n}", "hit", 30) for n in range(1, 50)]))["u0"]


def test_a_bot_sets_no_trend():
    people = [(f"u{n}", "liked", 98) for n in range(3)]
    log = make_log(people + [("bot", "pushed", day) for day in range(101)])
    assert log.catalog.ids.take(Trending(log).order).to_pylist() == ["liked", "pushed"]


def test_the_shops_and_own_counts_match_a_direct_count(log):
    gaps = Gaps.between_sessions(log, np.arange(8))
    found = Evidence(log).gather(log, gaps, np.arange(8), np.zeros((len(gaps), 0), int), log.candidates, True)
    for gap, (items, counts) in enumerate(zip(*found, strict=True)):
        for item, row in list(zip(items, counts, strict=True))[:100:10]:
            sales = log.target & (log.item == item)
            earlier = sales & (log.day < gaps.first[gap])
            latest = [log.day[earlier & (log.user == user)].max() for user in set(log.user[earlier])]
            assert row[c.SHOP_BEFORE + 1] == pytest.approx(
                sum(0.5 ** ((gaps.first[gap] - d) / 10) for d in latest), 1e-4
            )
            assert row[c.OWN_COUNT] == np.sum(sales & (log.user == gaps.user[gap]))


def test_fills_come_most_confident_first_whatever_else_is_asked(log, last_week):
    ranker, gaps = (
        Ranker(last_week.bundle.served.bind(log.catalog), log),
        Gaps.between_sessions(log, np.arange(150)),
    )
    together, apart = ranker.fill(gaps, 3), ranker.fill(gaps[5:9], 3)
    assert np.all(np.diff(together.scores) <= 0) and np.all((together.scores > 0) & (together.scores < 1))
    assert np.array_equal(together.items[5:9], apart.items)


def test_every_reason_is_true(simulated, last_week):
    log = make_log(simulated[0])  # with no titles, reasons name items by id
    users, ids = np.arange(60), log.catalog.ids.to_pylist()
    picks = Ranker(last_week.bundle.served.bind(log.catalog), log).recommend(users, 40)
    reasons, forms = iter(Reasons(log).explain(log, users, picks)), set()
    buyers = [set(log.user[log.target & (log.item == item)]) for item in range(len(ids))]
    for user, item in zip(users.repeat(40), picks.items.ravel(), strict=True):
        own, reason = (log.user == user) & (log.item == item), next(reasons)
        if found := re.fullmatch(r"bought on (?:(\d+) days, last on )?(.+)", reason):
            days = log.day[own & log.target]
            assert (int(found[1] or 1), found[2]) == (len(days), str(to_date(days.max())))
        elif found := re.fullmatch(r"(viewed|put in the cart) on (.+)", reason):
            kind = ("viewed", "put in the cart").index(found[1])
            assert found[2] == str(to_date(log.day[own & (log.kind == kind)].max()))
        elif found := re.fullmatch(r"bought by a shopper who also bought (.+)", reason):
            assert buyers[item] & buyers[ids.index(found[1])] - {user}
            assert np.any((log.user == user) & (log.item == ids.index(found[1])))
        elif found := re.fullmatch(r"bought by (\d+) shoppers? in the week to .+", reason):
            recent = log.target & (log.item == item) & (log.day > log.last_day - 7)
            assert int(found[1]) == len(set(log.user[recent]))
        forms.add(found and found.re.pattern)
    assert len(forms - {None}) == 4
