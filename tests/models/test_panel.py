from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import LEDGER_COLUMNS, to_date
from nightfill.models.data.panel import draws, share_within
from nightfill.models.features import columns as c
from nightfill.models.features.recent import RECENT_ENTRIES, WholeShop
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training.bundle import Bundle
from tests.support.logs import make_history
from tests.support.recipes import CPU, answers, train_quickly


@pytest.fixture(scope="module")
def events(simulated):
    return make_history(simulated[0])


def entries(data):
    return list(zip(data.user_ids.take(data.user).to_pylist(), data.item, data.day, data.kind, strict=True))


def panel(events, data, limit):
    share = share_within(len(events), limit)
    return replace(data.others(events.filter(draws(events["user_id"]) <= share)), share=share)


def test_a_sample_is_the_largest_half_of_a_half_that_fits(events, data):
    assert [share_within(count, 100) for count in (0, 100, 101, 200, 201, 1600)] == [
        1,
        1,
        0.5,
        0.5,
        0.25,
        1 / 16,
    ]
    half, quarter = (panel(events, data, len(events) * 2 // part) for part in (3, 6))
    assert set(quarter.user_ids.to_pylist()) < set(half.user_ids.to_pylist())
    assert len(quarter.user_ids) == pytest.approx(len(data.user_ids) / 4, rel=0.2)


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
    sample = panel(events, data, len(events) * 2 // 3)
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


def with_recent(events, data, limit, cuts=()):
    """A sample of the shop, which is read in shards that end at those shoppers."""
    ids = np.split(data.user_ids.to_numpy(zero_copy_only=False), cuts)
    shards = (data.others(events.filter(pc.field("user_id").isin(pa.array(some, "string")))) for some in ids)
    return replace(panel(events, data, limit), recent=WholeShop(shards, limit).recent)


@pytest.mark.parametrize("seed", range(3))
def test_the_recent_panel_has_the_last_entries_of_the_last_shoppers_as_of_any_night(events, data, seed):
    random, limit = np.random.default_rng(seed), len(events) // 5
    night = data.last_day - random.integers(0, 15)
    for name in LEDGER_COLUMNS:  # a tenth waits for a later login, and a tenth is returned
        days = events["day"].cast(pa.int32()).to_numpy() + random.integers(1, 20, len(events))
        events = events.append_column(name, pa.array(days, pa.int32(), mask=random.random(len(events)) > 0.1))
    data = data.others(events)
    cuts = np.sort(random.integers(0, len(data.user_ids), 3))
    recent = with_recent(events, data, limit, cuts).through(night).for_lists()

    histories = {user: list(own) for user, own in groupby(entries(data.through(night)), lambda e: e[0])}
    chosen = recent.user_ids.to_pylist()
    assert entries(recent) == [
        entry for user in sorted(chosen) for entry in histories[user][-RECENT_ENTRIES:]
    ]
    assert limit - RECENT_ENTRIES < len(recent) <= limit
    last_visits = {user: own[-1][2] for user, own in histories.items()}
    assert min(map(last_visits.pop, chosen)) >= max(last_visits.values())


def test_a_large_shop_trains_on_the_recent_panel_and_no_later_day_reaches_it(events, data):
    night, limit = data.last_day - 5, len(events) // 2
    past = events.filter(pc.field("day") <= to_date(night))
    sample = with_recent(events, data, limit).through(night)
    unspoiled = replace(sample, recent=WholeShop([data.others(past)], limit).recent)
    model = train_quickly(sample).bundle.served
    assert answers(model, sample) == answers(train_quickly(unspoiled).bundle.served, unspoiled)

    fills, lists = (slice(0, 3), slice(3, None))
    of_sample_alone = answers(model, sample.where(np.ones(len(sample), bool)))
    assert answers(model, sample)[fills] == of_sample_alone[fills]
    assert answers(model, sample)[lists] != of_sample_alone[lists]
