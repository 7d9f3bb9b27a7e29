from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from nightfill.models.data.gaps import Fills, Gaps
from nightfill.models.data.splits import held_out, hide_sessions
from nightfill.models.networks import negatives
from nightfill.models.networks.negatives import NegativeSampler
from nightfill.models.networks.predictor import Predictor, top
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.tokens import Tokens
from nightfill.models.networks.trainer import rank_quality, train
from nightfill.models.paper.report import plot_mask_rates, summarise
from nightfill.models.paper.scenarios import leave_last_out, scenarios
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import RECIPES
from tests.support.logs import make_interactions
from tests.support.recipes import QUICK


def untrained(data, recipe=QUICK):
    model = Model(recipe, [])
    model.extend_vocabulary(data)
    return model


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("name", ["enricher", "sasrec"])
def test_a_network_learns_which_items_go_together(name, recipe):
    """Each of eight groups buys three items in turn, so no answer can be copied from its context."""
    data = make_interactions([(f"u{u}", f"{u % 8}-{day}", day) for u in range(192) for day in range(1, 4)])
    asked, others = data.where(data.user < 24), data.where(data.user >= 24)
    cases = held_out(asked, 3) if name == "sasrec" else hide_sessions(asked, asked.day == 2)
    small = RECIPES[recipe].with_networks(
        width=24, layers=1, heads=2, dropout=0, mask_rate=0.4, learning_rate=0.003, batch_tokens=64
    )
    network = getattr(untrained(data, small), name)
    assert rank_quality(network, cases) < 0.6
    assert rank_quality(train(network, others, 20, 0, Progress()), cases) > 0.85


@pytest.mark.parametrize("loss", ["sampled", "softmax", "binary"])
@pytest.mark.parametrize("name", ["enricher", "sasrec"])
def test_bfloat16_learns_in_the_direction_of_float32(data, name, loss, monkeypatch):
    monkeypatch.setattr(negatives, "SAMPLED_NEGATIVES", 20)
    network = getattr(untrained(data, QUICK.with_networks(loss=loss, dropout=0)), name)
    random = np.random.default_rng(0)
    batch, gradients = network.training_batches(data, random)[0], []
    drawn = NegativeSampler(network, data, random).draw(len(batch.answer))
    for halved in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            misfit = network.loss(batch, *drawn)
        gradients.append(parameters_to_vector(torch.autograd.grad(misfit, list(network.parameters()))))
    assert 0 < torch.dist(*gradients) < 0.05 * gradients[0].norm()


def test_training_stops_early_once_validation_stalls(data):
    cases, progress = held_out(data, data.last_day - 6), Progress()
    frozen = untrained(cases.data, QUICK.with_networks(learning_rate=0, patience=2)).sasrec
    train(frozen, cases.data, 50, 0, progress, cases)
    assert [point.epoch for point in progress.curves] == [1, 2, 3]


def test_the_paper_recipe_has_the_papers_sizes():
    bert, sasrec = RECIPES["paper"].enricher, RECIPES["paper"].sasrec
    assert (bert.layers, bert.width, bert.mask_rate, bert.loss) == (12, 768, 0.15, "softmax")
    assert (sasrec.layers, sasrec.width, sasrec.length, sasrec.dropout, sasrec.loss) == (
        2,
        50,
        50,
        0.5,
        "binary",
    )


@pytest.mark.parametrize("shared", [True, False])
def test_each_gap_is_read_on_its_own(data, shared):
    recipe = QUICK.with_networks(layers=2, length=9, masks_share_a_pass=shared)
    predictor = Predictor(untrained(data, recipe).enricher)
    gaps = Gaps.between_sessions(data, np.arange(40))
    gaps = gaps[np.random.default_rng(0).permutation(len(gaps))]
    alone = torch.cat([predictor.states(data, gaps[row : row + 1]) for row in range(len(gaps))])
    assert torch.allclose(predictor.states(data, gaps), alone, atol=1e-4)


def test_sasrec_reads_a_fill_in_its_gap():
    data = make_interactions([("a", "x", 1), ("a", "y", 3), ("b", "z", 2)])
    ids = data.catalog.ids.to_pylist()
    tokens = Tokens.for_shoppers(
        data, QUICK.sasrec, np.arange(2), Fills(np.array([1]), np.array([ids.index("z")]))
    )
    assert [ids[item] for item in tokens.item] == ["x", "z", "y", "z"]
    assert (tokens.user.tolist(), tokens.target.tolist()) == ([0, 0, 0, 1], [True, False, True, True])


def test_the_papers_scenarios_place_their_masks(data, last_week, tmp_path):
    cases = leave_last_out(replace(data, kind=np.full(len(data), 2)))
    rows = summarise(list(scenarios(last_week.bundle.served.bind(data.catalog), cases)))
    gaps = len(Gaps.between_sessions(cases.data, np.arange(len(data.user_ids))))
    assert [row.masks / row.slots for row in rows[:7]] == pytest.approx(
        [0, 0, 0.2, 0.3, 0.4, 0.5, 0.6], abs=0.03
    )
    assert [row.masks for row in rows[7:9]] == [gaps, 2 * gaps]
    plot_mask_rates(rows, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("width", [3, 250, 1001])
def test_top_finds_what_topk_does(width):
    logits = torch.randn(20, width, generator=torch.Generator().manual_seed(width))
    assert torch.equal(top(logits, 7), logits.topk(min(7, width)).indices)
