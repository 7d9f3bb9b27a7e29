"""The report's opening, from the counting of hits to its words."""

import math
from datetime import date
from types import SimpleNamespace

import pyarrow as pa
import pytest

from nightfill.jobs.monitoring.hit_tracking import compare
from nightfill.jobs.report import worth
from nightfill.jobs.report.foresight import Foresight
from nightfill.storage.schemas import HISTORIES

DAY = date(2024, 3, 1)


def pairs(**lists):
    rows = [(name, *pair.split()) for name, held in lists.items() for pair in held]
    return pa.table(list(zip(*rows, strict=True)), ["list", "user_id", "item_id"])


@pytest.fixture
def days():
    lines = [("ann", "tea", 2, 3, "EUR"), ("ann", "tea", None, 4, "EUR"), ("ann", "jam", 1, 10, "EUR")]
    lines += [("bob", "tea", 1, 900, "JPY"), ("bob", "ale", 1, 20, "EUR"), ("bob", "rye", 1, None, None)]
    names = ("user_id", "item_id", "quantity", "price", "currency")
    bought = pa.Table.from_pylist([dict(zip(names, line, strict=True), day=DAY) for line in lines], HISTORIES)
    lists = pairs(for_you=["ann tea", "ann jam", "ann ale", "bob rye"], new_for_you=["bob tea"])
    rules = pairs(trending=["ann rye", "bob jam"], most_bought=["ann tea", "bob jam"])
    return compare(bought, lists, rules, pairs(owned=["ann tea", "bob jam"]).drop_columns("list"))


def test_shares_are_of_distinct_purchases_and_of_each_currency(days):
    found = Foresight.of(days)
    assert (found.visits, found.currencies, list(found.rules)) == (
        2,
        ["EUR", "JPY"],
        ["most_bought", "trending"],
    )
    assert vars(found.lists["for_you"]) == {
        "purchases": 0.6,
        "repeats": 1,
        "new": 0.5,
        "revenue": {"EUR": 0.5, "JPY": 0},
    }
    assert found.lists["new_for_you"].revenue == {"EUR": 0, "JPY": 1}


@pytest.mark.parametrize(("times", "tone"), [(1, "neutral"), (5, "good")])
def test_a_lead_over_the_best_rule_must_be_beyond_chance(days, times, tone):
    answer = worth.purchases_held(Foresight.of(days * times), None)
    assert (answer.tone, answer.verdict) == (tone, "60.0% of purchases")
    assert "50.0% of the revenue in EUR" in answer.detail
    assert "their own most bought, would have held 20.0% of purchases and 25.0%" in answer.detail


@pytest.mark.parametrize(
    ("low", "high", "days_left", "verdict", "words"),
    [
        (None, None, None, "Too early to tell", "20 buyers"),
        (0.5, 1.5, 0, "Yes, +10.0%", "+5.0% to +15.0%"),
        (-1, 3, 12, "No clear difference", "within 12 more days"),
        (-1, 3, 900, "No clear difference", "over a year"),
        (-1, 3, math.inf, "No clear difference", "unlikely ever"),
    ],
)
def test_the_holdout_is_judged_by_revenue_and_its_interval(low, high, days_left, verdict, words):
    row = {
        "currency": "EUR",
        "control": 10,
        "treated": 11,
        "difference": 1,
        "since": DAY,
        "days_left": days_left,
    }
    orders = SimpleNamespace(metric="orders", low=-2, high=-1, **row)
    answer = worth.earnings([orders, SimpleNamespace(metric="net_revenue", low=low, high=high, **row)], True)
    assert answer.verdict == verdict and words in answer.detail


def test_before_a_second_night_the_replay_answers(training):
    bundle = training(candidate=0.5, most_bought=0.49)
    bundle.evaluations = [row.model_copy(update={"metric": "hr@10"}) for row in bundle.evaluations]
    answer = worth.purchases_held(None, bundle)
    assert (answer.tone, answer.verdict) == ("neutral", "In 50.0% of visits")
    assert "their own most bought, reached 49.0%" in answer.detail
