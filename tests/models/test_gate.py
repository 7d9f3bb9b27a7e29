"""The gate's rules."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest

from nightfill.models.data.splits import replay
from nightfill.models.evaluation.metrics import Scores
from nightfill.models.evaluation.systems import score_nights
from nightfill.models.features import columns as c
from nightfill.models.training.gate import NO_SHORTFALL, Challenger, Comparison, decide

BUNDLE = SimpleNamespace(seen_through=9, weights=list)
QUERIES = 2000


def scores(values):
    return Scores(np.arange(len(values)), values, values)


def verdict(ours, current=None, baseline=None, shortfall=NO_SHORTFALL):
    baseline = scores(0 * ours.ndcg) if baseline is None else baseline
    replayed = Comparison("replay", 3, 9, {"candidate": ours, "lead_over_baseline": ours - baseline})

    def compare(bundle):
        return Comparison("replay", 3, 9, {"current": current, "lead_over_current": ours - current})

    return decide(
        Challenger(BUNDLE, [replayed], "trending", [], shortfall), current and BUNDLE, compare, "NDCG@10"
    )


def week(lead, shortfall):
    """A week in which the two bundles differ on every query, with a standard error of 0.0022."""
    current = np.full(QUERIES, 0.3)
    return verdict(
        scores(current + lead + np.resize([0.1, -0.1], QUERIES)), scores(current), shortfall=shortfall
    )


def test_a_modestly_worse_model_is_refused(data, last_week):
    good, worse = last_week.bundle.served.bind(data.catalog), copy.deepcopy(last_week.bundle.served)
    for own in (slice(c.ALIKE), slice(c.OWN_DUE, c.PRICE)):  # blind to the shopper's own history
        worse.next_blend.scorer.standard.scale[own] = 0
    found = score_nights({"good": good, "worse": worse}, replay(data, data.last_day - 6, data.last_day), True)
    assert found["worse"].ndcg.mean() > 0.8 * found["good"].ndcg.mean()
    refused = verdict(found["worse"], found["good"])
    assert not refused.promoted and refused.refused_for_score
    assert verdict(found["good"], found["worse"]).promoted and verdict(found["good"], found["good"]).promoted


def test_small_losses_add_up_to_a_refusal():
    first = week(-0.002, NO_SHORTFALL)
    outcomes = [first]
    for _ in range(5):
        outcomes.append(week(-0.002, outcomes[-1].shortfall))
    assert [outcome.promoted for outcome in outcomes] == [True] * 4 + [False] * 2
    assert outcomes[-1].refused_for_score and "earlier promotions" in outcomes[-1].reason
    assert outcomes[-1].shortfall.lead == pytest.approx(-0.008)


def test_a_gain_makes_up_for_losses_but_is_not_saved_for_later_ones():
    behind = week(-0.003, NO_SHORTFALL).shortfall
    assert week(0.001, behind).shortfall.lead == pytest.approx(-0.002)
    assert week(0.05, behind).shortfall == NO_SHORTFALL


@pytest.mark.parametrize("hits", [0, 40])
def test_no_information_promotes_nothing(hits):
    """With one item on sale, or none, every system makes the same lists."""
    same = scores(1.0 * (np.arange(QUERIES) < hits))
    for current in (None, same):
        outcome = verdict(same, current, same)
        assert not outcome.promoted and not outcome.refused_for_score
