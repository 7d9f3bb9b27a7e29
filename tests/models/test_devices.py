"""Every path on a second device: CUDA where there is one, and otherwise a pretend one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nightfill.models.cart.bundle import CartBundle
from nightfill.models.cart.challenger import train_challenger
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import Gaps
from nightfill.models.networks.network import Network
from nightfill.models.networks.predictor import Predictor
from nightfill.models.paper.scenarios import leave_last_out, scenarios, trained_networks
from nightfill.models.ranking.minimise import minimise
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.devices import check_device
from tests.support.logs import make_sessions, partner_shop
from tests.support.pretend_gpu import second_device
from tests.support.recipes import CPU, QUICK, QUICK_CART, quietly, train_quickly

RECIPE = replace(QUICK.with_networks(max_epochs=1), blend_queries=100, blend_epochs=2)


@pytest.fixture(scope="module")
def device():
    with second_device() as found, pytest.MonkeyPatch.context() as patch:
        patch.setattr(minimise, "__defaults__", (3,))  # steps: later ones repeat the same operations
        yield found


@pytest.fixture(scope="module")
def first(data, device):
    return train_quickly(data.before(data.last_day - 6), None, RECIPE, device)


def test_the_device_keeps_its_tensors_apart(device):
    there, here = torch.arange(3, device=device), torch.arange(3)
    assert (there[here] + here[1]).cpu().tolist() == [1, 2, 3]
    for mistake in (lambda: there + here, lambda: here[there], lambda: there.gather(0, here), there.numpy):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


def test_a_first_and_a_warm_training_run_there(first, data, device):
    current = Bundle.load(first.bundle.files(), device)
    warm = train_quickly(data, current, RECIPE, device)
    assert warm.bundle.from_scratch_on == current.from_scratch_on
    assert warm.comparisons[-1].scores["current"].ndcg.mean() > 0.1
    assert {tensor.device for tensor in (*first.bundle.weights(), *warm.bundle.weights())} == {device}


def test_a_bundle_fills_and_recommends_as_on_the_cpu(first, data, device):
    users, rankings, chances = np.arange(40), [], []
    model = Bundle.load(first.bundle.files(), device).served.bind(data.catalog)
    for place in (device, CPU):
        ranker = Ranker(model.to(place), data)
        rankings.append([ranker.fill(Gaps.between_sessions(data, users), 2), ranker.recommend(users, 5)])
        chances.append(ranker.chance_elsewhere(Gaps.between_sessions(data, users), 0.2))
    assert chances[0] == pytest.approx(chances[1], abs=1e-4)
    for there, here in zip(*rankings, strict=True):
        assert np.mean(there.items == here.items) > 0.95
        assert there.scores == pytest.approx(here.scores, abs=1e-3)


def test_a_shortlist_gives_the_best_of_its_own_items(first, data, device):
    network = Bundle.load(first.bundle.files(), device).served.bind(data.catalog).sasrec
    users, listed = np.arange(40), np.arange(len(data.catalog)) % 3 == 1
    whole, short = Predictor(network), Predictor(network, np.flatnonzero(listed))
    states, eligible = whole.states(data, Gaps.still_open(data, users)), Eligibility.for_lists(data, False)
    best = whole.top_items(states, data, users, eligible.among(listed), 3)
    assert np.array_equal(short.top_items(states, data, users, eligible, 3), best)


def test_the_paper_recipe_trains_and_runs_its_scenarios_there(data, device):
    small = RECIPES["paper"].with_networks(width=8, layers=1, heads=1, max_epochs=1)
    cases = leave_last_out(data.where(data.user < 150))
    results = list(scenarios(trained_networks(cases.data, small, device, quietly), cases))
    assert [len(result.full) for result in results] == [len(cases)] * 10
    challenger = train_quickly(data.before(data.last_day - 15), None, small, device, repeats=False)
    assert challenger.bundle.served.device == device


def test_the_cart_model_trains_loads_and_predicts_there(device):
    recipe, sessions = replace(QUICK_CART, blend_prefixes=100), make_sessions(partner_shop())
    trained = train_challenger(sessions, recipe, None, device, quietly).bundle
    there, here = (CartBundle.load(trained.files(), place).served for place in (device, CPU))
    assert there.network.output.weight.device == device
    assert trained.served.rank([["i1"]], 1) == there.rank([["i1"]], 1) == here.rank([["i1"]], 1) == [["i2"]]


def test_the_check_takes_a_training_step(device, monkeypatch):
    assert check_device(CPU) == "cpu" and check_device(device)
    monkeypatch.setattr(Network, "loss", lambda network, *_: network.roles.sum(0) @ torch.ones(128))
    with pytest.raises(ValueError, match=r"A training step fails on .* change compute\.device"):
        check_device(device)


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (None, "", "is a CPU build"),
        (
            "13.0",
            "The NVIDIA driver on your system is too old (found version 11040).",
            "too old for CUDA 13.0",
        ),
        ("13.0", "Found no NVIDIA driver on your system. Please check.", "No NVIDIA driver or GPU"),
    ],
)
def test_the_check_says_why_there_is_no_gpu(build, error, cause, monkeypatch):
    def init():
        raise RuntimeError(error)

    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(torch.cuda, "init", init)
    with pytest.raises(ValueError, match=cause):
        check_device(torch.device("cuda"))
