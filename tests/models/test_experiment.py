import math

import numpy as np
import pytest

from nightfill.models.evaluation.experiment import (
    Regression,
    draw_control,
    earlier_totals,
    effect,
    groups_of,
    totals,
)


def shop(shoppers, seed=0):
    """Each shopper's daily rate of orders, and their orders in the four weeks before."""
    random = np.random.default_rng(seed)
    rate = random.gamma(1, 0.3, shoppers)
    return random, rate, random.poisson(28 * rate)[None].astype(float)


def read(daily, earlier, treated, propensity):
    days = len(daily)
    halves = np.stack([daily[: days // 2].sum(0), daily[days // 2 :].sum(0)]).astype(float)
    regression = Regression(earlier, np.full(len(treated), days))
    return effect(halves, regression, treated, np.broadcast_to(propensity, treated.shape))


def is_alarm(found):
    return found.low is not None and not found.low <= 0 <= found.high


def test_a_draw_depends_only_on_the_id_and_the_experiment():
    ids = [str(number) for number in range(20_000)]
    first, other = draw_control(ids, "a", 0.1), draw_control(ids, "b", 0.1)
    assert np.array_equal(first[::-1], draw_control(ids[::-1], "a", 0.1))
    assert [first.mean(), other[first].mean()] == pytest.approx([0.1, 0.1], abs=0.015)


def test_an_order_counts_in_the_window_of_its_age():
    age = np.array([5, 4, 3, 2, 1, 0, -1, -27, -28, -363, -364])
    shopper, amount = np.ones(len(age), int), 2.0 ** np.arange(len(age))
    assert totals(shopper, age, amount, np.array([9, 4])).tolist() == [[0, 8 + 16], [0, 2 + 4]]
    assert earlier_totals(shopper, age, amount, 2)[:, 1].tolist() == [32, 64 + 128, 256, 512]


def test_daily_reading_raises_few_false_alarms_even_with_huge_buyers():
    random, rate, earlier = shop(1500)
    daily = random.poisson(rate, (20, len(rate))) * random.lognormal(0, 2, (20, len(rate)))
    runs = (random.random(len(rate)) > 0.1 for _ in range(60))
    alarms = [any(is_alarm(read(daily[:day], earlier, run, 0.9)) for day in range(1, 21)) for run in runs]
    assert sum(alarms) <= 3


def test_a_lift_is_found_sooner_with_earlier_spending():
    random, rate, earlier = shop(10_000)
    treated = random.random(len(rate)) > 0.2
    daily = random.poisson(rate * np.where(treated, 1.1, 1), (28, len(rate)))
    adjusted, plain = read(daily, earlier, treated, 0.8), read(daily, 0 * earlier, treated, 0.8)
    assert 0 < adjusted.low < 0.1 * 28 * rate.mean() < adjusted.high
    assert adjusted.high - adjusted.low < 0.6 * (plain.high - plain.low)
    # Shoppers differ for good, so without what they did before, waiting would not help.
    assert 0 < adjusted.days_left < 200 and math.isinf(plain.days_left)


def test_leaving_out_mixed_logins_does_not_pass_for_a_lift():
    random, devices = np.random.default_rng(0), np.arange(40_000) % 2 + 1
    shopper = np.repeat(np.arange(len(devices)), devices)
    share = np.where(shopper < 30_000, 0.1, 0.3)  # it was raised for the later ones, who buy more
    groups = groups_of(shopper, random.random(len(shopper)) < share, share)
    kept = groups.control | groups.treated
    assert kept[devices == 1].all() and 0.7 < kept[devices == 2].mean() < 0.8
    daily = random.poisson(devices + (np.arange(len(devices)) >= 30_000), (2, len(devices)))[:, kept]
    treated, nothing = groups.treated[kept], np.zeros((1, kept.sum()))
    assert is_alarm(read(daily[:, :20_000], nothing[:, :20_000], treated[:20_000], 0.9))
    assert not is_alarm(read(daily, nothing, treated, groups.propensity[kept]))


def test_a_few_buyers_give_plain_means_and_no_interval():
    found = read(np.array([[1, 0, 2, 4]]), np.zeros((1, 4)), np.array([False, False, True, True]), 0.5)
    assert (found.control, found.treated, found.low, found.days_left) == (0.5, 3, None, None)
