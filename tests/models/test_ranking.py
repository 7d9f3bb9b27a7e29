import numpy as np
import pytest

from nightfill.models.data.gaps import Gaps
from nightfill.models.ranking.baselines import BASELINES, Trending
from nightfill.models.ranking.ranker import Ranker
from tests.support.logs import make_interactions


@pytest.fixture(params=["model", *BASELINES])
def lists(request, last_week):
    """Each shopper's list, by id."""

    def recommend(data, k=10, repeats=True):
        model = last_week.bundle.served.bind(data.catalog)
        users = np.arange(len(data.user_ids))
        if request.param == "model":
            items = Ranker(model, data, repeats).recommend(users, k).items
        else:
            items = BASELINES[request.param](data, repeats).recommend(data, users, k).items
        named = [data.catalog.ids.take(row[row >= 0]).to_pylist() for row in items]
        return dict(zip(data.user_ids.to_pylist(), named, strict=True))

    return recommend


def test_repeats_are_suggested_only_where_people_rebuy(lists):
    once = [("a", "x", 1), ("a", "y", 2), ("b", "x", 1), ("b", "z", 2)]
    assert lists(make_interactions(once)) == {"a": ["z"], "b": ["y"]}
    again = make_interactions([*once, ("a", "x", 3)])
    assert sorted(lists(again)["b"]) == ["x", "y", "z"]
    assert lists(again, repeats=False)["b"] == ["y"]


def test_fees_and_unavailable_items_are_never_listed(lists):
    data = make_interactions(
        [(u, item, d) for u in "ab" for d in (1, 2) for item in ("postage", "gone", "x")],
        None,
        ["gone"],
        ["new"],
    )
    assert sorted(lists(data)["a"]) == ["new", "x"]


def test_an_item_first_seen_today_is_listed_tonight(lists):
    old = [(f"u{n}", f"i{(n + day) % 40}", day) for n in range(60) for day in (1, 5, 9)]
    assert "hit" in lists(make_interactions(old + [(f"u{n}", "hit", 30) for n in range(1, 50)]))["u0"]


def test_most_bought_lists_own_items_and_then_trending_ones():
    own = [("a", "often", 1), ("a", "often", 2), ("a", "once", 1), ("a", "gone", 1), ("a", "seen", 2, "view")]
    data = make_interactions(own + [(f"u{n}", "hit", 2) for n in range(5)], unavailable=["gone"])
    users = np.arange(1)
    ranking = BASELINES["most_bought"](data).recommend(data, users, 3)
    assert data.catalog.ids.take(ranking.items[0]).to_pylist() == ["often", "once", "hit"]
    assert np.all(np.diff(ranking.scores) < 0) and 0 < ranking.scores.sum() < 1


def test_a_bot_sets_no_trend():
    people = [(f"u{n}", "liked", 98) for n in range(3)]
    data = make_interactions(people + [("bot", "pushed", day) for day in range(101)])
    assert data.catalog.ids.take(Trending(data).order).to_pylist() == ["liked", "pushed"]


def test_fills_come_most_confident_first_whatever_else_is_asked(data, last_week):
    ranker, gaps = (
        Ranker(last_week.bundle.served.bind(data.catalog), data),
        Gaps.between_sessions(data, np.arange(150)),
    )
    together, apart = ranker.fill(gaps, 3), ranker.fill(gaps[5:9], 3)
    assert np.all(np.diff(together.scores) <= 0) and np.all((together.scores > 0) & (together.scores < 1))
    assert np.array_equal(together.items[5:9], apart.items)
