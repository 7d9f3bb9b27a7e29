from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from nightfill.models.data.gaps import Gaps
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.periods import TooLittleData
from tests.support.logs import make_interactions
from tests.support.recipes import CPU, QUICK, train_quickly


@pytest.fixture(scope="module")
def this_week(data, last_week):
    return train_quickly(data, last_week.bundle)


def answers(model, data):
    ranker, users = Ranker(model.bind(data.catalog), data), np.unique(data.user)[:50]
    return [
        column.tolist()
        for ranking in (ranker.fill(Gaps.between_sessions(data, users), 2), ranker.recommend(users, 5))
        for column in ranking
    ]


def test_the_challenger_beats_trending_on_the_simulated_shop(this_week):
    scores = this_week.comparisons[0].scores
    assert scores["candidate"].ndcg.mean() > 1.3 * scores["trending"].ndcg.mean()


def test_a_warm_start_keeps_old_rows_and_inherits_nothing_that_it_is_judged_on(this_week, last_week, data):
    old, new = last_week.bundle, this_week.bundle
    assert new.from_scratch_on == old.from_scratch_on
    assert new.served.vocabulary[: len(old.judged.vocabulary)] == old.judged.vocabulary
    assert new.judged.seen_through < this_week.comparisons[0].first_day
    assert new.served.seen_through == data.last_day
    assert this_week.promoted and len(this_week.comparisons[-1].scores["current"]) == len(
        this_week.comparisons[0].scores["candidate"]
    )


def test_noise_in_the_judged_days_does_not_reach_the_judged_model(simulated, last_week, data):
    events, titles = simulated
    day = events["timestamp"].cast(pa.date32()).cast(pa.int32()).to_numpy()
    noise = events["item_id"].take(np.random.default_rng(0).permutation(len(events)))
    items = pc.if_else(day >= last_week.comparisons[0].first_day, noise, events["item_id"])
    noisy = make_interactions(events.set_column(1, "item_id", items), titles).before(data.last_day - 6)
    other, past = train_quickly(noisy).bundle, data.before(last_week.comparisons[0].first_day)
    assert other.files()["judged.safetensors"] == last_week.bundle.files()["judged.safetensors"]
    assert other.files()["served.safetensors"] != last_week.bundle.files()["served.safetensors"]
    assert answers(other.judged, noisy.before(last_week.comparisons[0].first_day)) == answers(
        last_week.bundle.judged, past
    )


def test_too_little_data_says_so():
    with pytest.raises(TooLittleData, match="has 1 in all"):
        train_quickly(make_interactions([("a", "x", 1), ("a", "y", 2)]))


def test_a_diverged_challenger_is_refused(data, last_week):
    wild = replace(QUICK.with_networks(learning_rate=float("inf")), blend_queries=10)
    challenger = train_quickly(data.before(data.last_day - 20), None, wild)
    assert not challenger.promoted and "diverged" in challenger.reason


def test_a_stored_bundle_gives_the_same_answers(last_week, data):
    loaded = Bundle.load(last_week.bundle.files(), CPU)
    assert answers(loaded.served, data) == answers(last_week.bundle.served, data)
