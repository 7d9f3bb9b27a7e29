"""The home's events, bundles and settings, in the forms that the models take."""

from dataclasses import replace
from datetime import date

import pyarrow.compute as pc
import torch

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.items import current_items, tonights_items
from nightfill.models.bundle import BrokenBundle, Bundle
from nightfill.models.catalog import Catalog
from nightfill.models.log import COLUMNS, Log
from nightfill.models.model import choose_device
from nightfill.models.recipe import RECIPES, Recipe
from nightfill.storage.shopper_table import ShopperTable


def log_through(home: Home, day: date) -> Log:
    """All events ingested, through that day."""
    events = home.lake.dataset("events").to_table(COLUMNS, pc.field("day") <= day)
    return Log.from_events(events, Catalog.from_table(current_items(home, day)))


def tonights_log(home: Home) -> Log:
    """The sessionized histories."""
    catalog = Catalog.from_table(tonights_items(home, tonight(home)))
    described = pc.field("item_id").isin(catalog.ids)  # all are, unless a file was retracted since
    return Log.from_events(ShopperTable(home.lake, "histories").read(None, COLUMNS, described), catalog)


def tonight(home: Home) -> date:
    if day := home.lake.state().day:
        return day
    raise NightfillError("No day has been sessionized. Run `nightfill sessionize`, or `nightfill nightly`.")


def device(home: Home) -> torch.device:
    chosen = choose_device(home.settings.compute.device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise NightfillError(
            f"compute.device is {chosen}, but PyTorch finds no such GPU. Set it to auto or cpu."
        )
    return chosen


def recipe(home: Home) -> Recipe:
    settings = home.settings.train
    chosen = replace(RECIPES[settings.recipe], seed=settings.seed)
    return chosen.with_networks(max_epochs=settings.max_epochs) if settings.max_epochs else chosen


def load_bundle(home: Home, version: str) -> Bundle:
    try:
        return Bundle.load(home.registry.folder(version), device(home))
    except BrokenBundle as error:
        raise NightfillError(
            f"Bundle {version} is refused: {error}. Run `nightfill rollback` or `nightfill train`."
        ) from None
