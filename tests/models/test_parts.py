"""The learned parts of a blend, their weekly trial, and the list of new items."""

import copy
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from nightfill.models.data.gaps import NO_FILLS, Gaps
from nightfill.models.evaluation.metrics import Scores
from nightfill.models.features import columns as c
from nightfill.models.features import linear
from nightfill.models.features.titles import NoTitleModel, title_encoder
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.sasrec import FILL_SHARE, FillTargets
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples, Inputs
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.scorer import Scorer
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.trial import Trial
from tests.support.logs import make_interactions
from tests.support.pretend_gpu import second_device
from tests.support.recipes import CPU, QUICK


def test_ease_is_a_ridge_regression_of_each_best_seller_on_the_others(data, monkeypatch):
    monkeypatch.setattr(linear, "BEST_SELLERS", 15)
    fitted, counts = linear.ease(data, False, CPU), np.zeros(data.taken.shape)
    np.add.at(counts, (data.user[data.target], data.item[data.target]), 1)
    buyers = np.count_nonzero(counts, axis=0)
    assert buyers[fitted.items].min() >= np.delete(buyers, fitted.items).max()
    answer, others = np.sqrt(counts[:, fitted.items[0]]), np.sqrt(counts[:, fitted.items[1:]])
    expected = np.linalg.solve(others.T @ others + linear.RIDGE * np.eye(14), others.T @ answer)
    assert fitted.factors[0][:, 0].numpy() == pytest.approx([0, *expected], abs=1e-5)


@pytest.mark.parametrize("part", ["linear", "sasrec", "enricher"])
def test_a_parts_best_new_items_lead_the_candidates(data, last_week, part):
    model, users = last_week.bundle.judged.bind(data.catalog), np.arange(20)
    blend, gaps = Blend([part], model.next_blend.scorer), Gaps.still_open(data, users)
    candidates, inputs = next(Ranker(model, data).batches(blend, gaps, NO_FILLS))
    columns = inputs.features[..., c.PARTS[part]]
    scores = (columns[..., :2].sinh().sum(2) if part == "linear" else columns[..., 0]).clone()
    scores[~inputs.without_repeats().real | (columns[..., -1] > 0)] = -torch.inf
    assert not scores.argmax(1).any() and candidates.items[:, 0].min() >= 0
    assert not inputs.features[..., c.PARTS["titles"]].any()


def test_a_trial_keeps_the_part_that_knows_the_answer_and_drops_the_one_that_misleads():
    def examples(enricher_is_right):
        features, answer = torch.randn(600, 120, c.FEATURES), torch.randint(120, (600,))
        features[torch.arange(600), answer, c.PARTS["linear"].start] += 3
        features[torch.arange(600), answer, c.PARTS["enricher"].start] += 3 if enricher_is_right else -3
        return Examples(
            Inputs(features, torch.ones(600, 120, dtype=bool)), torch.arange(120) == answer[:, None]
        )

    def scored(hits):
        return Scores(np.arange(600), 1.0 * hits[:, 0], 1.0 * hits[:, 0])

    torch.manual_seed(0)
    earlier, later = examples(True), examples(False)
    trial = Trial(Blend(["linear", "enricher"], Scorer()), [earlier], QUICK, Progress(), "list")
    unlucky = copy.deepcopy(trial)
    unlucky.judge(earlier, lambda hits: scored(0 * hits))
    assert unlucky.kept(train_on=False).parts == ("linear", "enricher")

    trial.judge(later, scored)
    assert trial.gains()["enricher"].ndcg.mean() < -0.2 < 0 <= trial.gains()["linear"].ndcg.mean()
    kept, blanked = trial.kept(train_on=True), later.inputs.features.clone()
    blanked[..., c.PARTS["enricher"]] = 0
    assert (
        kept.parts == ("linear",) and later.hits.gather(1, kept(later.inputs).argmax(1)[:, None]).sum() > 180
    )
    assert torch.equal(kept.scorer.scores(blanked), kept.scorer.scores(later.inputs.features))


def test_the_week_records_every_part_and_serves_those_that_added_something(last_week):
    records = {comparison.protocol: comparison.scores for comparison in last_week.comparisons}
    stored = Bundle.load(last_week.bundle.files(), CPU)
    for protocol, name in (
        ("list_parts", "next_blend"),
        ("new_item_parts", "new_blend"),
        ("fill_parts", "gap_blend"),
    ):
        assert list(records[protocol]) == QUICK.parts(still_open=name != "gap_blend")
        useful = tuple(part for part, gain in records[protocol].items() if gain.ndcg.sum() > 0)
        assert stored.served.blends[name].parts == last_week.bundle.served.blends[name].parts
        assert set(useful) <= set(stored.served.blends[name].parts)
    assert stored.judged.next_blend.parts == ("linear", "sasrec", "enricher")
    assert records["new_items"]["candidate"].ndcg.mean() > records["new_items"]["trending"].ndcg.mean()


def test_the_list_of_new_items_holds_all_that_a_shopper_has_never_bought(data, last_week):
    users = np.arange(40)
    lists = Ranker(last_week.bundle.served.bind(data.catalog), data).recommend_new(users, 200).items
    for items, taken in zip(lists, data.taken[users].toarray(), strict=True):
        assert sorted(items[items >= 0]) == np.flatnonzero(~taken & data.seen).tolist()


def test_fills_are_targets_across_their_gap_alone_and_never_inputs():
    shoppers = [(f"u{n}", item, day) for n in range(400) for item, day in (("a", 1), ("b", 5), ("c", 9))]
    data, model = make_interactions([*shoppers, ("v", "x", 1), ("v", "y", 1)]), Model(QUICK, [])
    a, b, last, x, y = map(data.catalog.ids.to_pylist().index, "abcxy")
    gaps = Gaps.between_sessions(data, np.arange(400))[::2]
    model.sasrec.fill_targets = FillTargets.of(gaps, np.tile([x, y], (400, 1)), np.tile([0.3, 0.1], (400, 1)))
    batches = model.sasrec.training_batches(data, np.random.default_rng(0))
    read = np.concatenate([batch.item[batch.asked] for batch in batches])
    answers = np.concatenate([batch.answer for batch in batches])
    shares = [np.mean(answers[read == a] == item) for item in (b, x, y)]
    assert shares == pytest.approx([1 - FILL_SHARE, 0.75 * FILL_SHARE, 0.25 * FILL_SHARE], abs=0.06)
    assert set(answers[read == b]) == {last} and np.isin(read, [x, y]).sum() == 1


def test_title_vectors_without_their_extra_say_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(NoTitleModel, match=r"nightfill\[titles\]"):
        title_encoder("any")


def test_pretrained_title_vectors_nominate_the_like_item_from_a_stored_bundle():
    pytest.importorskip("sentence_transformers")
    titles = {
        "a": "espresso machine",
        "b": "coffee grinder",
        "c": "running shoes",
        "d": "garden hose",
        "e": None,
    }
    data = make_interactions([(f"u{item}", item, 1) for item in titles], titles)
    model = Model(replace(QUICK, title_model="sentence-transformers/all-MiniLM-L6-v2"), [])
    model.extend_vocabulary(data)
    with second_device() as device:
        stored = Bundle.load(Bundle(model, model, 1).files(), device).served.bind(data.catalog)
        blend, gaps = Blend(["titles"], stored.next_blend.scorer), Gaps.still_open(data, np.arange(1))
        candidates, _ = next(Ranker(stored, data).batches(blend, gaps, NO_FILLS))
    assert data.catalog.ids[candidates.items[0, 0]].as_py() == "b"
