from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest

from nightfill.models.data.gaps import Gaps
from nightfill.models.data.panel import panel
from nightfill.models.features import columns as c
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training.bundle import Bundle
from tests.support.logs import make_history
from tests.support.recipes import CPU


@pytest.fixture(scope="module")
def events(simulated):
    return make_history(simulated[0])


def entries(data):
    return list(zip(data.user_ids.take(data.user).to_pylist(), data.item, data.day, strict=True))


def test_a_small_shop_is_its_own_panel(events, data):
    whole = panel(events.to_reader(500), data.catalog, len(events))
    assert (whole.share, entries(whole)) == (1, entries(data))


@pytest.mark.parametrize("seed", range(3))
def test_a_large_shops_panel_is_the_same_whole_shoppers_in_any_order(events, data, seed):
    random, limit = np.random.default_rng(seed), len(events) // 3
    shuffled = events.take(random.permutation(len(events))).to_reader(random.integers(100, 2000))
    sample = panel(shuffled, data.catalog, limit)
    assert (sample.share, entries(sample)) == (0.25, entries(panel(events.to_reader(), data.catalog, limit)))
    chosen = set(sample.user_ids.to_pylist())
    assert entries(sample) == [entry for entry in entries(data) if entry[0] in chosen]


def test_a_shard_gets_the_answers_of_the_whole_log(events, data, last_week):
    model, users = last_week.bundle.served.bind(data.catalog), np.arange(300, 360)
    shard = data.others(events.filter(pc.field("user_id").isin(data.user_ids.take(users))))
    whole = Ranker(model, data)
    apart = whole.for_others(shard)
    assert np.array_equal(whole.recommend(users, 5).items, apart.recommend(np.arange(60), 5).items)
    fills = whole.fill(Gaps.between_sessions(data, users), 1)
    assert apart.fill(Gaps.between_sessions(shard, np.arange(60)), 1).scores == pytest.approx(
        fills.scores, 1e-4
    )


def test_shoppers_outside_the_panel_get_lists_of_their_own(events, data, last_week):
    sample = panel(events.to_reader(), data.catalog, len(events) * 2 // 3)
    outside = sample.others(events.filter(~pc.field("user_id").isin(sample.user_ids)))
    ranker = Ranker(last_week.bundle.served.bind(data.catalog), sample).for_others(outside)
    lists = ranker.recommend(np.arange(100), 10).items
    own = [np.isin(row, outside.item[outside.user == user]).any() for user, row in enumerate(lists)]
    assert (lists >= 0).all() and np.mean(own) > 0.7


def test_a_stored_bundle_reads_half_a_panel_at_the_scale_that_it_was_trained_on(data, last_week):
    model, gaps = (
        Bundle.load(last_week.bundle.files(), CPU).served,
        Gaps.between_sessions(data, np.arange(30)),
    )
    traffic = []
    for counted in (data, replace(data.where(data.user % 2 == 0), share=0.5)):
        ranker = Ranker(model.bind(data.catalog), counted).for_others(data)
        traffic.append(
            next(ranker.batches(model.gap_blend, gaps, None))[1].features[:, 0, c.GAP_TRAFFIC].exp().numpy()
        )
    assert traffic[1] == pytest.approx(traffic[0], rel=0.2)
