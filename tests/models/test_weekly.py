import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch

from nightfill.models.bundle import BrokenBundle, Bundle, checksum
from nightfill.models.gaps import Gaps
from nightfill.models.periods import TooLittleData
from nightfill.models.ranker import Ranker
from tests.models.conftest import QUICK, make_log, train_quickly


@pytest.fixture(scope="module")
def this_week(log, last_week):
    return train_quickly(log, last_week.bundle)


@pytest.fixture
def folder(tmp_path, last_week):
    for name, content in last_week.bundle.files().items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def answers(model, log):
    ranker, users = Ranker(model.bind(log.catalog), log), np.unique(log.user)[:50]
    return [
        column.tolist()
        for picks in (ranker.fill(Gaps.between_sessions(log, users), 2), ranker.recommend(users, 5))
        for column in picks
    ]


def test_the_candidate_beats_trending_on_the_simulated_shop(this_week):
    scores = this_week.trials[0].scores
    assert scores["candidate"].ndcg.mean() > 1.3 * scores["trending"].ndcg.mean()


def test_a_warm_start_keeps_old_rows_and_inherits_nothing_that_it_is_judged_on(this_week, last_week, log):
    old, new = last_week.bundle, this_week.bundle
    assert new.from_scratch_on == old.from_scratch_on
    assert new.served.vocabulary[: len(old.judged.vocabulary)] == old.judged.vocabulary
    assert new.judged.seen_through < this_week.trials[0].first_day
    assert new.served.seen_through == log.last_day
    assert this_week.promoted and len(this_week.trials[-1].scores["current"]) == len(
        this_week.trials[0].scores["candidate"]
    )


def test_noise_in_the_judged_days_does_not_reach_the_judged_model(simulated, last_week, log):
    events, titles = simulated
    day = events["timestamp"].cast(pa.date32()).cast(pa.int32()).to_numpy()
    noise = events["item_id"].take(np.random.default_rng(0).permutation(len(events)))
    items = pc.if_else(day >= last_week.trials[0].first_day, noise, events["item_id"])
    noisy = make_log(events.set_column(1, "item_id", items), titles).before(log.last_day - 6)
    other, past = train_quickly(noisy).bundle, log.before(last_week.trials[0].first_day)
    assert other.files()["judged.safetensors"] == last_week.bundle.files()["judged.safetensors"]
    assert other.files()["served.safetensors"] != last_week.bundle.files()["served.safetensors"]
    assert answers(other.judged, noisy.before(last_week.trials[0].first_day)) == answers(
        last_week.bundle.judged, past
    )


def test_too_little_data_says_so():
    with pytest.raises(TooLittleData, match="has 1 in all"):
        train_quickly(make_log([("a", "x", 1), ("a", "y", 2)]))


def test_a_diverged_candidate_is_refused(log, last_week):
    wild = replace(QUICK.with_networks(learning_rate=float("inf")), blend_queries=10)
    candidate = train_quickly(log.before(log.last_day - 20), None, wild)
    assert not candidate.promoted and "diverged" in candidate.reason


def test_a_stored_bundle_gives_the_same_answers(folder, last_week, log):
    assert answers(Bundle.load(folder, torch.device("cpu")).served, log) == answers(
        last_week.bundle.served, log
    )


def test_a_bundle_with_a_wrong_checksum_or_vocabulary_is_refused(folder):
    shorter = json.dumps(json.loads((folder / "vocabulary.json").read_text())[1:]).encode()
    (folder / "vocabulary.json").write_bytes(shorter)
    with pytest.raises(BrokenBundle, match="checksum"):
        Bundle.load(folder, torch.device("cpu"))
    checksums = json.loads((folder / "checksums.json").read_text()) | {"vocabulary.json": checksum(shorter)}
    (folder / "checksums.json").write_text(json.dumps(checksums))
    with pytest.raises(BrokenBundle, match="vocabulary does not match"):
        Bundle.load(folder, torch.device("cpu"))
