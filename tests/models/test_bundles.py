"""Both models' bundles, as files."""

import copy
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save

from nightfill.models.cart import features as cart_features
from nightfill.models.cart.bundle import CartBundle
from nightfill.models.cart.challenger import train_challenger
from nightfill.models.data.gaps import NO_FILLS, Gaps
from nightfill.models.features import columns
from nightfill.models.features.rhythm import prior_chance
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.training import format1
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.bundle_files import CHECKSUMS, BrokenBundle, sealed, to_json, verify
from nightfill.models.training.weights import load_weights
from tests.support.logs import make_sessions, partner_shop
from tests.support.recipes import CPU, QUICK_CART, answers, quietly


@pytest.fixture(scope="module")
def cart_files():
    return train_challenger(make_sessions(partner_shop()), QUICK_CART, None, CPU, quietly).bundle.files()


@pytest.fixture(scope="module")
def files(last_week):
    return last_week.bundle.files()


def resealed(files, changes):
    return sealed({name: content for name, content in (files | changes).items() if name != CHECKSUMS})


RELEASED_CHOICES = ("name", "enricher", "sasrec", "blends", "blend_queries", "blend_epochs", "seed")
VOTES = {"gap_blend": [0.9, 0.2, -0.5], "next_blend": [1.1, 0.3, -1.0, 0.1, 0.4]}


def in_format_1(files, features):
    """As the released code stored it: fewer features, and the networks' votes beside the scorer."""
    settings = json.loads(files["settings.json"])
    stored, later = settings["features"], ("features", "share", "served_parts", "judged_parts")
    settings = {key: value for key, value in settings.items() if key not in later}
    if votes := "sasrec" in settings["recipe"]:
        settings["recipe"] = {name: settings["recipe"][name] for name in RELEASED_CHOICES}
    changes = {"settings.json": to_json(settings | {"format": 1})}
    names = {"scorer.": "weigher.", ".context.": ".field."}
    for file in ("served.safetensors", "judged.safetensors"):
        tensors = {
            re.sub("|".join(names), lambda found: names[found[0]], key): tensor
            for key, tensor in load_weights(files[file], stored, features.split()).items()
            if not key.startswith(("elsewhere", "new_blend", "title_vectors"))
        }
        trust = {f"{blend}.trust": torch.tensor(weights) for blend, weights in VOTES.items() if votes}
        changes[file] = save(tensors | trust)
    return resealed(files, changes)


def test_a_stored_bundle_gives_the_same_answers(files, last_week, data):
    stored, gaps = Bundle.load(files, CPU), Gaps.between_sessions(data, np.arange(30))
    assert answers(stored.served, data) == answers(last_week.bundle.served, data)
    chances = [
        Ranker(bundle.served, data).chance_elsewhere(gaps, 0.2) for bundle in (stored, last_week.bundle)
    ]
    assert np.array_equal(*chances)


def test_released_bundles_load(files, cart_files, last_week, data):
    released, gaps = (
        Bundle.load(in_format_1(files, format1.FEATURES), CPU).served,
        Gaps.between_sessions(data, np.arange(30)),
    )
    ranker = Ranker(released.bind(data.catalog), data)
    _, inputs = next(ranker.batches(released.next_blend, Gaps.still_open(data, np.arange(30)), NO_FILLS))
    scorer = copy.deepcopy(last_week.bundle.served.next_blend.scorer)
    scorer.standard.scale *= torch.tensor([name in format1.FEATURES.split() for name in columns.NAMES])
    terms = [scorer.scores(inputs.features)[..., None]]
    terms += [inputs.features[..., columns.PARTS[network]] for network in ("sasrec", "enricher")]
    voted = (torch.cat(terms, 2) @ torch.tensor(VOTES["next_blend"])).masked_fill(~inputs.real, -1e4)
    torch.testing.assert_close(released.next_blend(inputs).exp(), voted.softmax(1), atol=1e-4, rtol=0)
    assert (ranker.fill(gaps, 1).items >= 0).all() and (
        ranker.recommend_new(np.arange(30), 5).items >= 0
    ).all()
    chances = Ranker(released, data).chance_elsewhere(gaps, 0.2)
    assert chances == pytest.approx(prior_chance(data, gaps, 0.2), abs=1e-6)
    assert CartBundle.load(in_format_1(cart_files, format1.CART_FEATURES)).files() == cart_files


@pytest.mark.parametrize("model", ["next_item", "cart"])
def test_features_load_by_name_and_an_unknown_one_gets_no_weight(model, files, cart_files):
    """The bundle claims the features in reverse, and names another in place of today's first."""
    stored, names, scorer_of = {
        "next_item": (files, columns.NAMES, lambda f: Bundle.load(f, CPU).served.next_blend.scorer),
        "cart": (cart_files, cart_features.NAMES, lambda f: CartBundle.load(f).served.scorer),
    }[model]
    settings = json.loads(stored["settings.json"])
    assert settings["features"] == names and len(set(names)) == len(names)
    changed = resealed(stored, {"settings.json": to_json(settings | {"features": [*names[:0:-1], "gone"]})})
    values = torch.randn(2, 9, len(names), generator=torch.Generator().manual_seed(0))
    as_stored, scorer = values.flip(2), scorer_of(stored)
    as_stored[..., -1] = scorer.standard.mean[-1]
    torch.testing.assert_close(scorer_of(changed)(values).softmax(1), scorer(as_stored).softmax(1))


def test_a_missing_empty_or_cut_file_is_refused(files, cart_files):
    for whole in (files, cart_files):
        verify(whole)
        for name, content in whole.items():
            rest = {other: whole[other] for other in whole if other != name}
            for damaged in (rest, rest | {name: b""}, rest | {name: content[:-2]}):
                with pytest.raises(BrokenBundle):
                    verify(damaged)


def test_a_wrong_checksum_vocabulary_or_format_is_refused(files):
    shorter = {"vocabulary.json": to_json(json.loads(files["vocabulary.json"])[1:])}
    newer = {"settings.json": to_json({"format": 99})}
    for wrong, cause in (
        (files | shorter, "checksum"),
        (resealed(files, shorter), "vocabulary"),
        (resealed(files, newer), "newer"),
    ):
        with pytest.raises(BrokenBundle, match=cause):
            Bundle.load(wrong, CPU)


def test_checksums_need_no_pytorch():
    program = "import sys, nightfill.models.training.bundle_files; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
