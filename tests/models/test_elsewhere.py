import numpy as np
import pytest
import torch

from nightfill.models.data.gaps import Gaps
from nightfill.models.data.thinning import thin
from nightfill.models.features.rhythm import _rebuying, prior_chance
from nightfill.models.ranking.elsewhere import Elsewhere
from nightfill.models.ranking.ranker import Ranker
from tests.support.logs import make_interactions


def all_gaps(data):
    return Gaps.between_sessions(data, np.arange(len(data.user_ids)))


def test_thinning_marks_the_gaps_that_lost_a_trip(data):
    _, gaps, hides_trip = thin(data, np.arange(len(data.user_ids)) % 2 * 0.5, np.random.default_rng(0))
    inside = (
        (data.user == gaps.user[:, None]) & (data.day > gaps.first[:, None]) & (data.day < gaps.last[:, None])
    )
    assert hides_trip.any() and not hides_trip[gaps.user % 2 == 0].any()
    assert np.array_equal(hides_trip, (inside & data.target).any(1))
    assert np.array_equal(hides_trip, inside.any(1))


def test_an_item_is_missed_at_the_first_visit_after_it_fell_due():
    milk = [("a", "milk", day) for day in (0, 2, 12)]  # every six days, so due on days 6, 8 and 18
    data = make_interactions([*milk, ("a", "x", 9), ("a", "y", 20), ("b", "milk", 30), ("b", "x", 50)])
    missed, repeated = _rebuying(data)
    assert np.expm1(missed) == pytest.approx([0, 0, 1, 0, 1, 0, 0])
    assert repeated.tolist() == [0, 1, 0, 0, 0, 0, 0]


def test_chances_are_calibrated_and_beat_the_length_of_a_gap():
    random = np.random.default_rng(0)
    days = (random.gamma(1.5, size=(500, 60)) * random.uniform(2, 30, (500, 1))).cumsum(1)
    events = [(f"u{n}", "x", int(day)) for (n, _), day in np.ndenumerate(days) if day < 200]
    rest, gaps, hides_trip = thin(make_interactions(events), random.uniform(0, 0.4, 500), random)
    torch.manual_seed(0)
    model = Elsewhere()
    model.fit(rest, 8000, 0)
    chance = model.chance(rest, rest, gaps, 0.2)
    for fifth in np.array_split(np.argsort(chance), 5):
        assert chance[fifth].mean() == pytest.approx(hides_trip[fifth].mean(), abs=0.05)

    def auc(scores):
        return np.mean(np.sign(scores[hides_trip, None] - scores[~hides_trip])) / 2 + 0.5

    assert auc(chance) > auc(gaps.last - gaps.first) + 0.03


def test_a_chance_needs_a_free_day_and_grows_with_the_share(data, last_week):
    ranker, gaps = Ranker(last_week.bundle.served.bind(data.catalog), data), all_gaps(data)
    chances = np.array([ranker.chance_elsewhere(gaps, share) for share in (0, 0.01, 0.2, 0.5, 0.99)])
    assert np.array_equal(chances[2] == 0, gaps.last == gaps.first + 1) and not chances[0].any()
    assert np.all(np.diff(chances, axis=0) >= 0) and chances.max() <= 1
    assert chances[2] != pytest.approx(prior_chance(data, gaps, 0.2), abs=1e-3)


def test_a_chance_does_not_depend_on_who_else_is_asked(data, last_week):
    ranker, gaps = Ranker(last_week.bundle.served.bind(data.catalog), data), all_gaps(data)
    whole = ranker.chance_elsewhere(gaps, 0.2)
    for asked in (np.arange(3, 800, 7), gaps.user[:1], []):
        shard = data.where(np.isin(data.user, asked))
        apart = ranker.for_others(shard).chance_elsewhere(all_gaps(shard), 0.2)
        assert apart == pytest.approx(whole[np.isin(gaps.user, asked)], abs=1e-6)


def test_a_log_with_no_room_for_a_trip_teaches_nothing(data):
    model, gaps = Elsewhere(), all_gaps(data)
    model.fit(make_interactions([("a", "x", 1), ("a", "x", 2)]), 100, 0)
    assert model.chance(data, data, gaps, 0.3) == pytest.approx(prior_chance(data, gaps, 0.3), abs=1e-6)
