from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from nightfill.list_names import BASES
from nightfill.models.data.gaps import NO_FILLS
from nightfill.models.features import pairs
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.lists.audience import HORIZON, Audience, Campaign, Shoppers, buyers_after
from nightfill.models.lists.corrections import Corrections
from nightfill.models.lists.due import Due
from nightfill.models.lists.item_lists import DatedFills, ItemLists
from nightfill.models.lists.records import Records
from nightfill.models.lists.rule import Rule
from nightfill.models.lists.shopper_lists import ShopperLists
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.lists import with_lists
from tests.support.logs import make_interactions
from tests.support.recipes import CPU

BUILT_IN = [Rule(base, base, 10) for base in BASES]


@pytest.fixture
def model(data, last_week):
    return last_week.bundle.served.bind(data.catalog)


def rows_of(data, rule, model=None, users=None, plain=False):
    lists, records = ShopperLists(data, model), Records(data)
    users = np.arange(1) if users is None else users
    picks = lists.pick(records, users, [rule], NO_FILLS, plain)[rule.name]
    return lists.rows(records, users, rule, picks, Due(), plain).to_pylist()


def listed(data, rule, **options):
    return [row["item_id"] for row in rows_of(data, rule, **options)]


def related(data, item, name, fills=None, k=3):
    anchor = np.array([data.catalog.ids.to_pylist().index(item)])
    items, _ = ItemLists(FeatureExtractor(data), fills).rank(anchor, Corrections().of_item_lists, k)[name]
    return data.catalog.ids.take(items[items >= 0]).to_pylist()


def test_with_no_rule_one_pass_gives_the_rankers_own_lists(data, model):
    users, ranker = np.arange(40), Ranker(model, data)
    picks = ShopperLists(data, model).pick(Records(data), users, BUILT_IN, NO_FILLS)
    for name, alone in {"for_you": ranker.recommend, "new_for_you": ranker.recommend_new}.items():
        assert np.mean(picks[name].ranking.items == alone(users, 10, NO_FILLS).items) > 0.9


@pytest.mark.parametrize("seed", range(12))
def test_any_rule_holds_and_its_list_fills(data, model, seed):
    random, size, users = np.random.default_rng(seed), len(data.catalog), np.arange(25)
    rule = Rule(
        "own",
        BASES[seed % 3],
        k=6,
        max_alike=2,
        allowed=random.random(size) < random.choice([0.08, 0.5]),
        promoted=random.random(size) < 0.03,
        slots=(2, 5),
        categories=random.integers(-1, 4, size),
        max_per_category=2,
        pause_days=int(random.integers(20)),
        weights=random.random(size),
    )
    lists = ShopperLists(data, model if seed % 2 else None)
    picks = lists.pick(Records(data), users, [rule], NO_FILLS)["own"]
    for user, items, promoted in zip(users, picks.ranking.items, picks.promoted, strict=True):
        bought = (data.user == user) & (data.kind == 2)
        times = np.bincount(data.item[bought], minlength=size)
        fits = {"for_you": True, "buy_again": (times > 1) & ~lists.stopped, "new_for_you": times == 0}[
            rule.base
        ]
        fits &= ~np.isin(np.arange(size), data.item[bought & (data.day > data.last_day - rule.pause_days)])
        fits &= lists.baselines["trending"].eligible.items
        shown, usual = items[items >= 0], items[(items >= 0) & ~promoted]
        assert len(set(shown)) == len(shown) and fits[shown].all()
        assert rule.allowed[usual].all() and rule.promoted[items[promoted]].all()
        assert np.flatnonzero(promoted).tolist() == [1, 4][: np.sum(rule.promoted & fits)]
        counts = np.append(np.bincount(rule.categories[shown] + 1, minlength=5)[1:], 0)
        assert counts.max() <= 2
        left = fits & rule.allowed & (counts[rule.categories] < 2)
        assert len(shown) == 6 or set(np.flatnonzero(left)) <= set(shown)


def test_near_copies_and_what_has_stopped_selling_only_fill_a_list_up():
    titles = {f"bag{n}": f"Lunch bag {style}" for n, style in enumerate(["red", "skull", "cars", "suki"])}
    titles |= {f"other{n}": f"Thing{n} with part{n}" for n in range(30)}
    events = [(f"u{n}", item, 40) for rank, item in enumerate(list(titles)[:6]) for n in range(9 - rank)]
    events += [(f"w{day}", item, day) for item in list(titles)[6:] for day in (3, 30)]
    events += [(f"v{n}", "gone", 24) for n in range(60)]
    data = make_interactions([("a", "seen", 1, "view"), *events], titles)
    assert listed(data, Rule("", "for_you", 4, max_alike=2)) == ["bag0", "bag1", "other0", "other1"]
    assert listed(data, Rule("", "for_you", 3)) == ["bag0", "bag1", "bag2"]
    narrow = np.array([item.startswith(("bag", "gone")) for item in data.catalog.ids.to_pylist()])
    assert len(listed(data, Rule("", "for_you", 9, max_alike=2, allowed=narrow))) == 5
    data = make_interactions([("a", "x", 1), *events, *((f"z{n}", "x", 30) for n in range(200))])
    assert "gone" not in listed(data, Rule("", "for_you", 10))


def test_a_category_cap_fills_from_beyond_the_shoppers_candidates():
    events = [(f"u{n}", f"i{item}", 9) for item in range(400) for n in range(2)]
    data = make_interactions([("a", "x", 1), *events, ("b", "y", 1), ("b", "z", 1)])
    categories = np.array([{"y": 1, "z": 2}.get(item, 0) for item in data.catalog.ids.to_pylist()])
    assert set(listed(data, Rule("", "for_you", 5, categories=categories, max_per_category=1))[1:]) == {
        "y",
        "z",
    }


def test_a_regular_purchase_is_due_after_its_interval_and_an_overdue_one_after_tonight():
    events = [("a", "milk", day) for day in range(41, 98, 7)] + [("a", "tea", day) for day in (70, 80, 90)]
    data = make_interactions([*events, ("a", "jam", 90), ("b", "jam", 100)])
    due = {row["item_id"]: row["due_on"].toordinal() - 719_163 for row in rows_of(data, BUILT_IN[1])}
    assert due.keys() == {"milk", "tea"} and due["milk"] == 104 and 100 < due["tea"] < 105
    assert listed(make_interactions([("a", "x", 1), ("a", "y", 2)]), BUILT_IN[1]) == []


def test_every_reason_is_true_and_cites_no_postage(simulated, last_week):
    events = [
        (r["user_id"], r["item_id"], r["timestamp"].toordinal() - 719_163, r["event"])
        for r in simulated[0].to_pylist()
    ]
    data = make_interactions(events + [(u, "postage", d) for u, _, d, _ in events[::9]], simulated[1])
    model, done = last_week.bundle.served.bind(data.catalog), {(u, i, kind) for u, i, _, kind in events}
    rows = rows_of(data, Rule("", "for_you", 30), model, np.arange(60))
    kinds = {"bought_before": "purchase", "in_cart": "cart", "viewed": "view"}
    buyers = {item: {u for u, i, kind in done if (i, kind) == (item, "purchase")} for item in simulated[1]}
    for row in rows:
        user, item, cited = row["user_id"], row["item_id"], row["reason_item_id"]
        assert bool(cited) == (row["reason_code"] == "also_bought")
        if cited:
            assert user in buyers[cited] and buyers[item] & buyers[cited] - {user}
            assert row["reason"] == f"Customers who bought {simulated[1][cited]} also bought this"
        elif kind := kinds.get(row["reason_code"]):
            assert (user, item, kind) in done
    assert {row["reason_code"] for row in rows} >= {"also_bought", "bought_before", "viewed"}
    plain = rows_of(data, BUILT_IN[1], model, np.arange(60), plain=True)
    assert len({row["item_id"] for row in plain}) == 10 and {row["source"] for row in plain} == {"trending"}
    assert {row["reason_code"] for row in plain} <= {"best_seller", "others_bought"}


def test_given_items_are_scored_as_the_list_scores_them(data, model):
    ranker = Ranker(model, data)
    best = ranker.recommend(np.array([3]), 5, NO_FILLS)
    assert np.allclose(ranker.score(3, best.items[0, ::-1]), best.scores[0, ::-1], rtol=0.02)
    many = ranker.score(3, np.arange(500) % len(data.catalog))
    assert many.argmax() == best.items[0, 0]


def test_an_items_lists_follow_baskets_buyers_fills_and_words():
    events = [(f"u{n}", item, 5) for n in range(4) for item in ("gin", "tonic")]
    events += [(f"u{n}", "rum", 9) for n in range(4)] + [(f"v{n}", "milk", 9) for n in range(9)]
    events += [("w", "rare", 1), ("w", "postage", 1), ("w", "postage", 9), ("x", "pot", 9), ("y", "lid", 9)]
    titles = {"new": "Blue china teapot", "pot": "Red china teapot", "milk": "Milk"}
    data = make_interactions(events, titles, listed=["new"])
    assert related(data, "gin", "bought_together")[0] == "tonic"
    assert set(related(data, "rum", "similar")[:2]) == {"gin", "tonic"}
    assert related(data, "new", "similar")[0] == "pot"
    assert {"postage", "rare"}.isdisjoint(related(data, "rare", "bought_together", k=10))
    guess = data.user_ids.to_pylist().index("w"), data.catalog.ids.to_pylist().index("lid"), 9
    assert related(data, "rare", "similar", DatedFills(*np.array(guess)[:, None]))[0] == "lid"
    assert related(data, "rare", "similar")[0] != "lid"


def test_basket_counts_equal_a_direct_count():
    random = np.random.default_rng(0)
    baskets = [(day, random.choice(9, random.integers(2, 5), replace=False)) for day in range(40)]
    data = make_interactions([(f"u{day}", f"i{item}", day) for day, items in baskets for item in items])
    number, direct = (
        {int(item[1:]): n for n, item in enumerate(data.catalog.ids.to_pylist())},
        np.zeros((9, 9)),
    )
    for day, items in baskets:
        for one, other in combinations(items, 2):
            direct[number[one], number[other]] += 0.5 ** ((39 - day) / 45) / len(items) ** 0.5
    partners, counts, _ = ItemLists(FeatureExtractor(data)).describe(np.arange(9))
    expected = np.take_along_axis(direct + direct.T, partners[:, :8], 1)
    assert np.allclose(counts[:, :8, pairs.BASKETS + pairs.SEASON], expected, atol=1e-5)


def test_an_audiences_chances_add_up_and_put_the_buyers_first():
    random = np.random.default_rng(0)
    tastes, rates = random.dirichlet(np.full(12, 0.3), 300), random.gamma(2, 0.04, 300)
    trips = zip(*np.nonzero(random.random((300, 120)) < rates[:, None]), strict=True)
    data = make_interactions([(f"u{u}", f"i{random.choice(12, p=tastes[u])}", int(day)) for u, day in trips])
    past, model = data.through(night := data.last_day - HORIZON), Audience()
    model.fit(past)
    shoppers, users = Shoppers(past, night), np.unique(past.user)
    chances = np.array(
        [model.chances(Campaign(shoppers, row), shoppers, users) for row in np.eye(12, dtype=bool)]
    )
    bought = buyers_after(data, night)[users].toarray().T > 0
    assert chances.sum() == pytest.approx(bought.sum(), rel=0.2)
    assert bought[chances > np.quantile(chances, 0.9)].mean() > 3 * bought.mean()


def test_a_training_scores_the_served_lists_and_stores_their_corrections(data, last_week):
    past, few = data.before(data.last_day - 6), np.arange(len(data.catalog)) < 5
    trained = with_lists(
        last_week, past, lambda _: [*BUILT_IN, replace(BUILT_IN[0], name="few", allowed=few)], True
    )
    scores = {name: found.ndcg.mean() for name, found in trained.comparisons[-1].scores.items()}
    assert scores["for_you"] == pytest.approx(
        last_week.comparisons[0].scores["candidate"].ndcg.mean(), rel=0.03
    )
    assert scores["few"] < scores["for_you"] / 2 and min(scores.values()) > 0
    stored, again = trained.bundle.corrections, Bundle.load(trained.bundle.files(), CPU).corrections
    assert all(weight.equal(again.state_dict()[name]) for name, weight in stored.state_dict().items())
    assert stored.similar.layers[-1].weight.any() and stored.due.layers[-1].weight.any()
