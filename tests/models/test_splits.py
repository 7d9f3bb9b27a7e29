import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightfill.models.data.splits import replay
from nightfill.models.evaluation.metrics import Scores, estimate
from nightfill.models.paper.scenarios import leave_last_out, sampled_contenders
from nightfill.models.training.backtest import hidden_sessions
from tests.support.logs import make_interactions

quick = settings(max_examples=25, derandomize=True, deadline=None)
events = st.lists(
    st.tuples(st.sampled_from("abcd"), st.integers(0, 25).map(str), st.integers(1, 6)),
    min_size=1,
    max_size=90,
)


def entries(data):
    ids = data.user_ids.take(data.user).to_pylist(), data.catalog.ids.take(data.item).to_pylist()
    return list(zip(*ids, data.day.tolist(), strict=True))


@quick
@given(events, st.randoms(use_true_random=False))
def test_a_log_does_not_depend_on_the_order_or_repetition_of_events(rows, random):
    assert entries(make_interactions(random.sample(rows * 2, 2 * len(rows)))) == entries(
        make_interactions(rows)
    )
    assert sorted(entries(make_interactions(rows))) == sorted(set(rows))


@quick
@given(events, st.integers(0, 99))
def test_metrics_match_their_textbook_definitions_in_any_batching(rows, seed):
    data, random = make_interactions(rows), np.random.default_rng(seed)
    for cases in replay(data, 0, 9):
        lists = np.array([random.permutation(np.arange(-1, len(data.catalog)))[:10] for _ in cases.gaps.user])
        day = data.day[data.day > cases.data.last_day].min()
        scores = Scores.of(cases, lists)
        for row, user in enumerate(cases.gaps.user):
            targets = set(data.item[(data.user == user) & (data.day == day)])
            gain = sum(1 / math.log2(rank + 1) for rank, item in enumerate(lists[row], 1) if item in targets)
            ideal = sum(1 / math.log2(rank + 2) for rank in range(min(10, len(targets))))
            alone = Scores.of(cases.where(np.arange(len(cases)) == row), lists[row : row + 1])
            assert (scores.hr[row], scores.ndcg[row]) == pytest.approx((float(gain > 0), gain / ideal))
            assert alone.ndcg[0] == pytest.approx(scores.ndcg[row])


def test_an_interval_treats_a_shoppers_queries_as_one_draw():
    values = np.random.default_rng(0).random(400)
    once, repeated = estimate(np.arange(400), values), estimate(np.arange(400).repeat(9), values.repeat(9))
    assert repeated == pytest.approx(once)
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_hidden_sessions_are_inner_never_adjacent_and_wholly_removed(data):
    cases = hidden_sessions(data, 0, 0.3)
    assert len(cases) > 50
    for gap, (user, first, last) in enumerate(
        zip(cases.gaps.user, cases.gaps.first, cases.gaps.last, strict=True)
    ):
        inside = (data.user == user) & (data.day > first) & (data.day < last)
        assert len(set(data.day[inside])) == 1
        assert set(data.item[inside & data.target]) == set(cases.answer_item[cases.answer_gap == gap])
        assert not np.any((cases.data.user == user) & (cases.data.day > first) & (cases.data.day < last))


def test_sampled_negatives_are_items_that_the_shopper_never_took(data):
    cases = leave_last_out(data)
    for user, row, answer in zip(cases.gaps.user, sampled_contenders(cases), cases.answer_item, strict=True):
        assert (len(row), row[-1]) == (100, answer)
        assert not set(row[:-1]) & set(data.item[data.user == user])


def test_a_log_with_few_purchases_predicts_every_kind(data):
    assert data.predicts_purchases and not data.target.all()
    assert not data.where(np.arange(50)).target.all()
    browsing = make_interactions([("a", "x", 1), *(("a", "y", day, "view") for day in range(9))])
    assert browsing.target.all()
