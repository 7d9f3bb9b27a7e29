"""Every feature against a plain count. The logs are too small to reach the caps on neighbours and sales."""

import math
from collections import Counter, namedtuple
from dataclasses import replace
from itertools import chain, pairwise
from statistics import geometric_mean

import numpy as np
import pytest

from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import Gaps
from nightfill.models.features.columns import COUNTED, NAMES
from nightfill.models.features.extractor import FeatureExtractor
from tests.support.logs import make_interactions

Entry = namedtuple("Entry", "place user item day kind session price")
VIEW, CART, BOUGHT = range(3)
HALF_LIVES = (2, 10, 45, 400)


def decay(days, half_life):
    return 0.5 ** (days / half_life)


def unit_vectors(texts):
    holders = Counter(word for words in texts for word in words)
    vectors = [{word: math.log((1 + len(texts)) / (1 + holders[word])) for word in words} for words in texts]
    return [{word: x / math.hypot(*vector.values()) for word, x in vector.items()} for vector in vectors]


class Reference:
    """The features of one gap."""

    def __init__(self, entries, texts, user, cut, first, last):
        self.entries, self.texts, self.cut, self.first, self.last = entries, texts, cut, first, last
        self.own = [e for e in entries if e.user == user]
        self.sales = [e for e in entries if e.kind == BOUGHT]
        self.bought = [e for e in self.own if e.kind == BOUGHT]
        self.others = [e for e in self.sales if e.user != user]
        self.likeness = {"alike": self.neighbours(math.inf), "in_step": self.neighbours(10)}

    def features(self, item):
        return (
            self.of_own(item)
            | self.of_others(item)
            | self.of_text(item)
            | self.of_shop(item)
            | self.of_gap()
            | self.of_intervals(item)
            | self.of_prices(item)
        )

    def days(self, entry):
        return max(self.first - entry.day, entry.day - self.last, 0)

    def sessions(self, entry):
        return abs(entry.session - self.entries[self.cut - (entry.place < self.cut)].session)

    def nearest(self, count):
        return sorted(self.own, key=lambda e: abs(e.place + 0.5 - self.cut))[:count]

    def sales_of(self, item):
        return [e for e in self.sales if e.item == item]

    def novelty(self, sale, half_life):
        earlier = [e.day for e in self.sales_of(sale.item) if e.user == sale.user and e.day < sale.day]
        return 1 - decay(sale.day - max(earlier), half_life) if earlier else 1

    def sold(self, sales, day, half_life):
        return sum(self.novelty(e, half_life) * decay(abs(day - e.day), half_life) for e in sales)

    def neighbours(self, half_life):
        likeness, lengths = Counter(), Counter(e.user for e in self.entries)
        for own in self.own:
            rarity = (1 + len({e.user for e in self.sales_of(own.item)})) ** -0.35
            for sale in (e for e in self.others if e.item == own.item):
                closeness = (0.05 + 0.75 ** self.sessions(own)) * decay(abs(sale.day - own.day), half_life)
                likeness[sale.user] += rarity * closeness * self.novelty(sale, 45)
        return Counter({user: (x / math.sqrt(lengths[user])) ** 1.5 for user, x in likeness.items()})

    def of_own(self, item):
        bought = [e for e in self.bought if e.item == item]
        browsed = [e for e in self.own if e.item == item and e.kind != BOUGHT]
        before, after = [e for e in bought if e.place < self.cut], [e for e in bought if e.place >= self.cut]
        return {
            "own_count": len(bought),
            **{f"own_by_days_{h}": sum(decay(self.days(e) // 3, h) for e in bought) for h in HALF_LIVES},
            "own_near": sum(0.6 ** self.sessions(e) for e in bought),
            "own_far": sum(0.9 ** self.sessions(e) for e in bought),
            "own_previous": sum(self.sessions(e) == 0 for e in before),
            "own_next": sum(self.sessions(e) == 0 for e in after),
            "own_viewed": sum(0.7 ** self.sessions(e) for e in browsed if e.kind == VIEW),
            "own_carted": sum(0.7 ** self.sessions(e) for e in browsed if e.kind == CART),
            "own_context_recent": sum(decay(self.days(e), 2) for e in browsed),
            "own_days_since": min((1 + self.days(e) for e in before), default=0),
            "own_days_since_first": max((1 + self.days(e) for e in before), default=0),
            "own_sessions_since_first": max((1 + self.sessions(e) for e in before), default=0),
            "own_days_until": min((1 + self.days(e) for e in after), default=0),
        }

    def of_others(self, item):
        sales, found = self.sales_of(item), {"follows": 0, "precedes": 0}
        for name, likeness in self.likeness.items():
            for h in HALF_LIVES:
                votes = sum(likeness[e.user] * decay(self.days(e), h) for e in sales)
                found[f"{name}_{h}"] = votes / (likeness.total() or 1)
        found["alike_shoppers"] = sum(
            decay(self.days(e), 45) for e in sales if self.likeness["alike"][e.user]
        )
        for own in self.nearest(10):
            weight = 0.7 ** abs(own.place + 0.5 - self.cut) / math.sqrt(5 + len(self.sales_of(own.item)))
            for shared in (e for e in self.others if e.item == own.item):
                for step in (e.place - shared.place for e in sales if e.user == shared.user):
                    if 0 < abs(step) <= 4:
                        name = "follows" if (step > 0) == (own.place < self.cut) else "precedes"
                        found[name] += weight * self.novelty(shared, 45) / abs(step)
        return found

    def of_text(self, item):
        def cosine(text, entry):
            return sum(
                x * self.texts[text][entry.item].get(word, 0) for word, x in self.texts[text][item].items()
            )

        matched = [e for e in self.nearest(6) if e.item != item]
        found = {"title_best": sum(0.75 ** self.sessions(e) * cosine("title", e) for e in matched)}
        for text in self.texts:
            cosines = [cosine(text, e) for e in self.own]
            found[f"{text}_near"] = np.average(cosines, weights=[0.4 ** self.sessions(e) for e in self.own])
            found[f"{text}_all"] = np.mean(cosines)
        return found

    def of_shop(self, item):
        sales, today = self.sales_of(item), max(e.day for e in self.entries)
        before, after = [e for e in sales if e.day < self.first], [e for e in sales if e.day > self.last]
        buyers, visits = len({e.user for e in sales}), {(e.user, e.session) for e in self.entries}
        weight = {(e.user, e.session + 1): decay((today - e.day) // 2, 45) for e in sales}
        again = sum(weight.get((e.user, e.session), 0) for e in sales)
        then = max((e.day for e in self.bought if e.item == item and e.place < self.cut), default=0)
        browsed = [e for e in self.entries if e.item == item and e.kind != BOUGHT]
        return {
            **{f"shop_before_{h}": self.sold(before, self.first, h) for h in HALF_LIVES},
            **{f"shop_after_{h}": self.sold(after, self.last, h) for h in HALF_LIVES},
            "shop_inside": sum(self.novelty(e, 45) for e in sales if not self.days(e)),
            "shop_days_since": min(map(self.days, before), default=0),
            "shop_days_until": min(map(self.days, after), default=0),
            "shop_age": max((1 + self.last - e.day for e in sales if e.day <= self.last), default=0),
            "shop_buyers": buyers,
            "shop_rebuys": min(3, (len(sales) - buyers + 0.5) / (buyers + 5)),
            "shop_context": sum(decay(today - e.day, 10) for e in browsed),
            "shop_loyalty": (again + 1) / (sum(x for visit, x in weight.items() if visit in visits) + 8),
            "shop_then": self.sold([e for e in sales if e.day <= then], then, 10),
        }

    def waits(self, item):
        return [later.day - e.day for e, later in pairwise(self.sales_of(item)) if e.user == later.user]

    def of_intervals(self, item):
        sales, own = self.sales_of(item), [e for e in self.bought if e.item == item]
        before = [e.day for e in own if e.place < self.cut]
        waits = [*self.waits(item), *2 * [geometric_mean(chain(*map(self.waits, range(12))))]]
        intervals = {
            "own": np.diff([e.day for e in own]).mean() if own[1:] else 0,
            "shop": geometric_mean(waits),
        }
        waited = 1 + (self.first + self.last) / 2 - before[-1] if before else 0
        return {
            **{f"{whose}_interval": days for whose, days in intervals.items()},
            **{f"{whose}_due": days and waited / days for whose, days in intervals.items()},
            "own_last_interval": before[-1] - before[-2] if before[1:] else 0,
            "shop_eve": sum(e.day == self.first - 1 for e in sales),
        }

    def of_prices(self, item):
        sales = sorted(self.sales_of(item), key=lambda e: e.day)
        known = [e for e in [e for e in sales if e.day <= self.last] or sales[:1] if e.price]
        paid = [0, *(e.price for e in self.bought if e.item == item and e.place < self.cut and e.price)][-1]
        level = geometric_mean([e.price for e in self.bought if e.price] or [0])
        recent, usual = (
            (
                known
                and np.average(
                    [e.price for e in known], weights=[decay(known[-1].day - e.day, h) for e in known]
                )
            )
            or 0
            for h in (2, 45)
        )

        def cheaper(price, other):
            return price and other and np.clip(other / price, 0.6, 1.7) ** 6

        return {
            "own_price": paid,
            "gap_price": level,
            "price": recent,
            "discount": cheaper(recent, usual),
            "last_discount": cheaper(known[-1].price, usual) if known else 0,
            "own_discount": cheaper(recent, paid),
            "price_distance": recent and level and max(recent / level, level / recent),
        }

    def of_gap(self):
        sessions, taken = len({e.day for e in self.own}), len(self.bought)
        return {
            "gap_days": 1 + self.last - self.entries[self.cut - 1].day,
            "gap_sessions": sessions,
            "gap_interval": (self.own[-1].day - self.own[0].day) / max(1, sessions - 1),
            "gap_session_size": taken / sessions,
            "gap_last_size": sum(e.day == self.entries[self.cut - 1].day for e in self.bought),
            "gap_repeat_share": (taken - len({e.item for e in self.bought}) + 0.5) / (taken + 2),
            **{f"gap_{name}": likeness.total() for name, likeness in self.likeness.items()},
            "gap_traffic": sum(self.days(e) <= 5 for e in self.sales) / (11 + self.last - self.first),
        }


def random_shop(seed):
    random, ids = np.random.default_rng(seed), [f"i{number}" for number in range(12)]
    events = [
        (
            f"u{user}",
            random.choice(ids),
            int(day),
            random.choice(["view", "cart", "purchase"], p=[0.2, 0.2, 0.6]),
        )
        for user in range(8)
        for day in random.integers(1, 60, 1 + user).repeat(3)
    ]
    titles = {item: " ".join(random.choice(list("abcdefghij"), 3, replace=False)) for item in ids}
    categories = {item: f"{random.choice(list('xyz'))}>{random.choice(list('vw'))}" for item in ids}
    data = make_interactions(events, titles, listed=ids, categories=categories)
    prices = random.choice(np.float32([0, 4, 4.5, 5, 9]), len(data)) * data.target
    data, ids = replace(data, price=prices), data.catalog.ids.to_pylist()
    words = {
        "title": [titles[item].split() for item in ids],
        "category": [[categories[item][0], categories[item]] for item in ids],
    }
    return data, {name: unit_vectors(texts) for name, texts in words.items()}


def extract(panel, data, gaps, share=None):
    nothing = np.zeros((len(gaps), 0), int)
    return FeatureExtractor(panel).extract(data, gaps, nothing, Eligibility.for_fills(panel), share)


@pytest.mark.parametrize("seed", range(3))
def test_every_feature_matches_a_plain_count(seed):
    data, texts = random_shop(seed)
    columns = (np.arange(len(data)), data.user, data.item, data.day, data.kind, data.session, data.price)
    entries, users, varied = list(map(Entry, *(c.tolist() for c in columns))), np.array([0, 3, 7]), set()
    for gaps in (Gaps.between_sessions(data, users), Gaps.still_open(data, users)):
        for gap, (items, rows, _) in enumerate(zip(*extract(data, data, gaps), strict=True)):
            reference = Reference(entries, texts, *(int(column[gap]) for column in vars(gaps).values()))
            assert sorted(items[items >= 0]) == list(range(12))
            for item, row in zip(items[:12], rows, strict=False):
                expected = reference.features(item)
                assert dict(zip(NAMES[:COUNTED], row, strict=False)) == pytest.approx(
                    expected, rel=1e-3, abs=1e-6
                )
                varied |= {name for name, value in expected.items() if value}
    assert varied == set(NAMES[:COUNTED])


def test_half_the_panel_gives_features_of_the_same_size(data):
    half = replace(data.where(data.user % 2 == 0), share=0.5)
    gaps = Gaps.between_sessions(data, np.arange(1, 200, 2))
    whole, scaled = (extract(panel, data, gaps, 1).counts.sum((0, 1))[:COUNTED] for panel in (data, half))
    ratios = dict(zip(NAMES[:COUNTED], (scaled + 1) / (whole + 1), strict=True))
    del ratios["shop_days_since"], ratios["shop_days_until"]  # half the shoppers leave longer pauses
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.25)
