"""The home's bundles, and the device and recipe that its settings choose."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.models.cart.bundle import load_stage
from nightfill.models.cart.model import CartModel
from nightfill.models.features.titles import NoTitleModel, title_encoder
from nightfill.models.ranking.recipe import RECIPES, Recipe
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.bundle_files import BrokenBundle
from nightfill.models.training.devices import choose_device


def device(home: Home) -> torch.device:
    chosen = choose_device(home.settings.compute.device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise NightfillError(
            f"compute.device is {chosen}, but PyTorch finds no such GPU. Set it to auto or cpu."
        )
    return chosen


def recipe(home: Home) -> Recipe:
    settings = home.settings.train
    if settings.title_model:
        try:
            title_encoder(settings.title_model)
        except NoTitleModel as error:
            raise NightfillError(f"{error}, or unset train.title_model.") from None
    chosen = replace(RECIPES[settings.recipe], seed=settings.seed, title_model=settings.title_model)
    return chosen.with_networks(max_epochs=settings.max_epochs) if settings.max_epochs else chosen


def load_bundle(home: Home, version: str) -> Bundle:
    with _refusing(f"Bundle {version}", "rollback"):
        return Bundle.load(home.registry.files(version), device(home))


def load_cart_model(home: Home, version: str) -> CartModel:
    with _refusing(f"Cart bundle {version}", "rollback --cart"):
        return load_stage(home.cart_registry.files(version), "served")


@contextmanager
def _refusing(bundle: str, rollback: str) -> Iterator[None]:
    try:
        yield
    except BrokenBundle as error:
        raise NightfillError(
            f"{bundle} is refused: {error}. Put it back from a backup, "
            f"or run `nightfill {rollback}` or `nightfill train`."
        ) from None
