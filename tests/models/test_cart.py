"""The add-to-cart model, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from nightfill.models.cart.bundle import CartBundle
from nightfill.models.cart.challenger import train_challenger
from nightfill.models.cart.characters import BLANK, LENGTH, SYMBOLS, Item, encode, extent, frames, indices
from nightfill.models.cart.metrics import CartScores, ItemKNN, score
from nightfill.models.cart.network import CharacterCNN, FirstConvolution
from nightfill.models.cart.recipe import CART_RECIPES
from nightfill.models.cart.sessions import Prefix
from nightfill.models.cart.trainer import fitted_cnn
from nightfill.models.networks.progress import Progress
from nightfill.models.training.bundle_files import BrokenBundle
from nightfill.models.training.periods import TooLittleData
from tests.support.logs import make_sessions, partner_shop, visit
from tests.support.recipes import CPU, QUICK_CART, quietly

ITEMS, DAYS = 12, 28
TITLES = {"i3": "Чайник"}


def train(rows, current=None, recipe=QUICK_CART):
    sessions = make_sessions(rows, TITLES)
    return train_challenger(sessions, recipe, current, CPU, quietly)


@pytest.fixture(scope="module")
def challenger():
    return train(partner_shop())


def test_other_scripts_keep_their_differences():
    titles = ["Чайник", "Кружка", "急须", "茶碗", "إبريق", "τσάι", "🫖"]
    assert len({indices(title) for title in titles}) == len(titles)
    assert all(set(indices(title)) - {SYMBOLS - 1} for title in titles)
    assert indices("Café") == indices("cafe") and SYMBOLS == 55


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.builds(Item, st.text(min_size=1), st.text(max_size=400), st.text()), min_size=1))
def test_any_text_is_encoded_within_the_alphabet_and_length(items):
    characters = encode(items, *extent(items))
    assert 1 <= characters.shape[1] <= 3 and 1 <= characters.shape[2] <= LENGTH
    assert characters.max() <= BLANK
    assert (characters != BLANK).sum() == sum(len(indices(text)) for item in items for text in item)


@pytest.mark.parametrize(
    ("shortening", "kept"),
    [
        ("first", [0, 1, 2, 3, 4, 5, 6]),
        ("last", [3, 4, 5, 6, 7, 8, 9]),
        ("first_and_last", [0, 1, 2, 6, 7, 8, 9]),
    ],
)
def test_long_sessions_are_shortened_and_short_ones_padded(shortening, kept):
    assert frames(np.array([10, 2]), shortening).tolist() == [kept, [0, 1, -1, -1, -1, -1, -1]]


@pytest.mark.parametrize("stride", [2, SYMBOLS])
def test_the_lookup_is_a_3d_convolution_over_one_hot_characters(stride):
    characters = encode([Item("a1", "Red mug", "home/mugs"), Item("b22", "Kettle")], 3, 9)
    shown = np.array([[0, 1, 0, 1, 1, 0, 0], [1, -1, -1, -1, -1, -1, -1]])
    layer = FirstConvolution(3, 9, stride)
    one_hot = F.one_hot(torch.tensor(characters).long(), SYMBOLS + 1)[..., :SYMBOLS].float()
    cubes = F.pad(one_hot.transpose(1, 2).flatten(2), (0, 0, 0, 0, 0, 1))[shown]
    weight = layer.weight.permute(3, 2, 1, 0)[:, None]
    expected = F.conv3d(cubes[:, None], weight, layer.bias, (2, 2, stride), (2, 2, 0))
    torch.testing.assert_close(layer(characters, shown), expected)


def test_the_papers_network_reads_three_texts_of_full_length():
    item = Item("1" * 200, "x" * 200, "y" * 200)
    network = CharacterCNN(CART_RECIPES["paper"], *extent([item]), 5).eval()
    assert network.first.shape == (4, 75, 56)
    assert network(encode([item], 3, LENGTH), frames(np.array([1]), "last")).shape == (1, 5)


def test_every_prefix_is_labelled_with_all_later_cart_items():
    rows = visit("a", "b", "+b", "postage", "+c", "a", "+a", "d") + visit("+e", day=1)
    assert [(p.viewed, p.answers) for p in make_sessions(rows).prefixes(0, 1, 99)] == [
        (["a"], {"a", "b", "c"}),
        (["a", "b"], {"a", "b", "c"}),
        (["a", "b", "c"], {"a"}),
        (["a", "b", "c", "a"], {"a"}),
    ]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.data())
def test_sessions_ignore_row_order(data):
    day, letters = st.integers(0, 1), st.sampled_from("abc")
    row = st.tuples(letters, day, st.integers(0, 2), letters, st.sampled_from(["view", "cart"]))
    rows = data.draw(st.lists(row, min_size=1, max_size=20))
    shuffled = data.draw(st.permutations(rows))
    assert make_sessions(shuffled).prefixes(0, 1, 99) == make_sessions(rows).prefixes(0, 1, 99)


def test_recall_and_mrr_are_means_over_the_answers():
    scores = CartScores.of([Prefix(0, ["x"], frozenset("bgz"))], [list("abcdefg")])
    assert scores.values[0] == pytest.approx([1 / 3, 2 / 3, 2 / 3, 1 / 6, 9 / 42, 9 / 42])


def test_viewed_and_new_items_are_scored_apart():
    knn = ItemKNN(make_sessions(visit("a", "+a", "+b")).before(1))
    scores = score(knn, [Prefix(0, ["a"], frozenset("b")), Prefix(1, ["a"], frozenset("az"))])
    assert scores["cart_viewed"].user.tolist() == [1]
    assert scores["cart_new"].values[:, 3].tolist() == [1, 0]


def test_the_network_and_the_blend_each_learn_what_follows(challenger):
    blend, sessions = challenger.bundle.served, make_sessions(partner_shop(), TITLES).before(DAYS)
    network = fitted_cnn(blend.network, QUICK_CART, sessions, 6000, Progress())
    for model in (blend, replace(blend, network=network, scorer=None)):
        firsts = model.rank([[f"i{n}"] for n in range(ITEMS)], 1)
        assert firsts == [[f"i{(n + 1) % ITEMS}"] for n in range(ITEMS)]
    assert challenger.promoted


def test_picks_have_true_reasons_and_any_id_is_taken(challenger):
    served = challenger.bundle.served
    reasons = {pick.item_id: pick.reason for pick in served.predict(["\0'новый", "i3"], 50)}
    assert len(reasons) == ITEMS + 1
    assert reasons["i4"] == "added to a cart soon after Чайник"
    assert reasons["i3"] == reasons["\0'новый"] == "viewed in this session"
    assert reasons["i9"].startswith("added to a cart")
    assert len(served.predict([str(n) for n in range(1000)], 10)) == 10
    assert [pick.source for pick in served.predict([], 2)] == ["trending"] * 2


def test_the_judged_model_is_blind_to_the_judged_days(challenger):
    last_week = [row for row in partner_shop(step=5) if row[1] >= DAYS - 7]
    newcomer = visit("new item with a long id", "+i1", user="late", day=DAYS - 1)
    other = train(partner_shop(DAYS - 7) + last_week + newcomer).bundle
    ours, theirs = challenger.bundle.files(), other.files()
    assert ours["judged.safetensors"] == theirs["judged.safetensors"]
    assert ours["served.safetensors"] != theirs["served.safetensors"]


def test_a_bundle_round_trips_and_names_no_shopper(challenger):
    loaded = CartBundle.load(challenger.bundle.files())
    assert loaded.served.predict(["i1", "i2"], 5) == challenger.bundle.served.predict(["i1", "i2"], 5)
    assert not any(b"shopper-" in content for content in challenger.bundle.files().values())
    with pytest.raises(BrokenBundle, match="checksum"):
        CartBundle.load(challenger.bundle.files() | {"served.json": b"{}"})


def test_a_challenger_below_item_knn_is_refused_even_as_the_first():
    worse = train(partner_shop(), None, replace(QUICK_CART, learning_rate=0, blends=False, max_examples=10))
    assert not worse.promoted and "significantly worse than the item_knn" in worse.reason


def test_a_challenger_is_compared_with_the_current_bundle(challenger):
    changed = train(partner_shop(step=5), challenger.bundle)
    assert changed.promoted and changed.comparisons[-1].scores["lead_over_current"].values.mean() > 0.3
    assert {point.model for point in changed.curves} == {"charactercnn", "cart scorer"}


@pytest.mark.parametrize(("events", "reason"), [(["a", "b"], "no cart events"), (["+a"], "Too little data")])
def test_a_log_with_nothing_to_learn_says_so(events, reason):
    with pytest.raises(TooLittleData, match=reason):
        train(visit(*events))
