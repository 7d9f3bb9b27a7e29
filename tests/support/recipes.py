"""Recipes that train in a second or two."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch

from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.ranking.recipe import RECIPES, Recipe
from nightfill.models.training.challenger import train_challenger

QUICK = replace(Recipe().with_networks(width=16, layers=1, max_epochs=2), blend_queries=150, blend_epochs=4)
QUICK_CART = CartRecipe(max_examples=300, blend_prefixes=300)
CPU = torch.device("cpu")


@contextmanager
def small_recipes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RECIPES, "default", QUICK)
        # Untrained networks with no features: a bad candidate.
        patch.setitem(RECIPES, "paper", replace(QUICK.with_networks(learning_rate=0), blends=False))
        yield


def quietly(steps, label):
    return steps


def train_quickly(data, current=None, recipe=QUICK, device=CPU, **options):
    return train_challenger(data, recipe, current, device, quietly, **options)
