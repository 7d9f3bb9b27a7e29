"""Recipes that train in a second or two, and ways to run them."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch

from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.data.gaps import Gaps
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES, Recipe
from nightfill.models.training.challenger import train_challenger

QUICK = replace(Recipe().with_networks(width=16, layers=1, max_epochs=2), blend_queries=150, blend_epochs=4)
QUICK_CART = CartRecipe(max_examples=300, blend_prefixes=300)
UNTRAINED = replace(
    QUICK.with_networks(learning_rate=0), blends=False
)  # and with no features: a bad challenger
CPU = torch.device("cpu")


@contextmanager
def small_recipes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RECIPES, "default", QUICK)
        patch.setitem(RECIPES, "paper", UNTRAINED)
        yield


def quietly(steps, label):
    return steps


def train_quickly(data, current=None, recipe=QUICK, device=CPU, **options):
    return train_challenger(data, recipe, current, device, quietly, **options)


def answers(model, data):
    """Some shoppers' fills and lists."""
    ranker, users = Ranker(model.bind(data.catalog), data), np.unique(data.user)[:30]
    rankings = (
        ranker.fill(Gaps.between_sessions(data, users), 2),
        ranker.recommend(users, 5),
        ranker.recommend_new(users, 5),
    )
    return [column.tolist() for ranking in rankings for column in ranking]
