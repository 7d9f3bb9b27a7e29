from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from nightfill.models.data.splits import hide_sessions, replay
from nightfill.models.evaluation.metrics import Scores
from nightfill.models.evaluation.systems import score_nights
from nightfill.models.features import columns
from nightfill.models.networks.progress import Progress
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training import fills, run
from nightfill.models.training.backtest import hidden_sessions, replay_period
from nightfill.models.training.challenger import _can_start_from
from nightfill.models.training.examples import reserved
from nightfill.models.training.periods import Periods, TooLittleData
from nightfill.simulation import Shop
from tests.support.logs import make_interactions
from tests.support.recipes import CPU, QUICK, UNTRAINED, answers, quietly, train_quickly


@pytest.fixture(scope="module")
def this_week(data, last_week):
    return train_quickly(data, last_week.bundle)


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
    assert not challenger.refused_for_score and challenger.curves[1].loss is None


def every_item(data, day, available):
    return [(item, day, available) for item in data.catalog.ids.to_pylist()]


def test_stock_known_only_from_the_last_day_changes_nothing(simulated, data, last_week):
    last = data.last_day - 7
    stock = [*every_item(data, last, False), ("newcomer", last, True)]
    sold_out = make_interactions(*simulated, data.catalog.ids.to_pylist(), ["newcomer"], stock)
    challenger = train_quickly(sold_out.before(last + 1))
    assert challenger.promoted and challenger.bundle.files() == last_week.bundle.files()
    assert ndcg(challenger) == ndcg(last_week)


def ndcg(challenger):
    return {system: scores.ndcg.mean() for system, scores in challenger.comparisons[0].scores.items()}


def test_days_with_nothing_on_sale_promote_nothing_and_spoil_nothing(simulated, data, last_week):
    last = data.last_day - 7
    shop = make_interactions(*simulated, stock=every_item(data, last - 19, False))
    challenger = train_quickly(shop.before(last + 1), last_week.bundle)
    assert not challenger.promoted and not challenger.refused_for_score and "on sale" in challenger.reason
    models = {"new": challenger.bundle.served, "usual": last_week.bundle.served}
    bound = {name: model.bind(data.catalog) for name, model in models.items()}
    scores = score_nights(bound, replay(data, last + 1, data.last_day), True)
    assert scores["new"].ndcg.mean() > 0.85 * scores["usual"].ndcg.mean()


@pytest.fixture(scope="module")
def without_repeats_or_fills(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fills, "FILL_THRESHOLDS", ())
        return train_quickly(data.before(data.last_day - 6), repeats=False)


def test_scores_are_those_of_the_lists_served_without_repeats(without_repeats_or_fills, last_week, data):
    replayed, parts = without_repeats_or_fills.comparisons[0], []
    for cases in replay(data, replayed.first_day, replayed.last_day):
        ranker = Ranker(without_repeats_or_fills.bundle.judged, cases.data, repeats=False)
        parts.append(Scores.of(cases, ranker.recommend(cases.gaps.user, 10).items))
    reported = ndcg(without_repeats_or_fills)
    assert reported["candidate"] == Scores.joined(parts).ndcg.mean() < 0.8 * ndcg(last_week)["candidate"]
    assert reported["most_bought"] == reported["trending"] < ndcg(last_week)["trending"]


def test_the_enrichers_own_score_is_no_lift_from_fills(without_repeats_or_fills):
    assert without_repeats_or_fills.bundle.judged.next_blend.scorer.direct[columns.PARTS["enricher"]].any()
    assert not without_repeats_or_fills.comparisons[0].scores["enrichment_lift"].ndcg.any()


def test_a_first_challenger_below_the_best_baseline_is_refused(data):
    challenger = train_quickly(data, None, UNTRAINED)
    scores = ndcg(challenger)
    assert challenger.best_baseline == "most_bought" and scores["most_bought"] > scores["trending"]
    assert scores["lead_over_baseline"] == pytest.approx(scores["candidate"] - scores["most_bought"])
    assert not challenger.promoted and challenger.refused_for_score and "most_bought" in challenger.reason


def test_a_backtest_scores_the_baseline_until_a_bundle_is_promoted(data):
    scores = replay_period(data, data.last_day, data.last_day, UNTRAINED, CPU, quietly, lambda model: {})
    assert np.array_equal(scores["nightfill"].ndcg, scores["most_bought"].ndcg)


def test_the_curves_cover_every_model(last_week):
    assert {point.model for point in last_week.curves} == {
        "enricher",
        "sasrec",
        "gap scorer",
        "list scorer",
        "new-item scorer",
    }
    first, second = [point for point in last_week.curves if point.model == "sasrec"][:2]
    assert (first.epoch, second.epoch) == (1, 2) and first.loss > second.loss and second.validation > 0


def test_confidence_is_calibrated_for_shoppers_that_training_never_saw():
    shop = make_interactions(pa.concat_tables(Shop(shoppers=8000, items=120, days=120).logs()))
    panel, hidden = shop.where(shop.user % 2 == 0), hidden_sessions(shop.where(shop.user % 2 == 1), 0, 0.25)
    model, reserve = Model(replace(QUICK, blend_queries=400), []), hide_sessions(panel, reserved(panel))
    model.extend_vocabulary(panel)
    training = run.TrainingRun(model, panel, Periods.of(panel), True, Progress())
    training._fit_fills(panel, reserve, np.arange(len(reserve)) % 2 == 0)
    top = Ranker(model, panel).for_others(hidden.data).fill(hidden.gaps, 1)
    confidence, right = top.scores[:, 0], hidden.hits(top.items)[:, 0]
    thirds = np.array_split(np.argsort(confidence), 3)
    for rows in thirds:  # the fit and this test each rest on some hundreds of sessions
        assert confidence[rows].mean() == pytest.approx(right[rows].mean(), abs=0.07)
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert right[thirds[2]].mean() > 1.5 * right[thirds[0]].mean()


def test_another_share_of_the_shop_starts_afresh(data, last_week):
    starts = [_can_start_from(last_week.bundle, QUICK, Periods.of(data), share) for share in (1, 0.5)]
    assert starts == [True, False]
