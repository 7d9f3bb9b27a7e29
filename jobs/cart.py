"""The add-to-cart model in a home: train it, restore a bundle, and load the one that serves."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.forgetting import delete_overdue_bundles
from nightfill.jobs.items import current_items
from nightfill.jobs.model_inputs import device
from nightfill.jobs.trainings import bundle_to_beat, train_and_record, version_to_restore
from nightfill.models.arrays import hash_texts, scatter
from nightfill.models.bundle import BrokenBundle
from nightfill.models.cart.bundle import CartBundle, load_stage
from nightfill.models.cart.model import CartModel, Pick
from nightfill.models.cart.recipe import CART_RECIPES
from nightfill.models.cart.sessions import Sessions
from nightfill.models.cart.weekly import train_candidate
from nightfill.models.log import COLUMNS, to_date
from nightfill.progress import track
from nightfill.steps import step
from nightfill.storage.registry import Training

log = logging.getLogger(__name__)

MAX_EVENTS, MIN_DAYS = 2_000_000, 28


@dataclass(frozen=True)
class CartPredictor:
    """Holds no state between calls, so threads may share it."""

    version: str
    model: CartModel
    never_suggest: frozenset[str]

    def predict(self, viewed: Sequence[str], k: int) -> list[Pick]:
        """A pick may be a viewed id that the bundle has never seen, and may be unavailable by now."""
        clicks = [item for item in viewed if item not in self.never_suggest]
        picks = self.model.predict(clicks, k + len(self.never_suggest))
        return [pick for pick in picks if pick.item_id not in self.never_suggest][:k]


@step
def train_cart(home: Home, day: date | None = None) -> Training:
    """On the views and carts through `day`. A refused or skipped candidate is an outcome, not an error."""
    day, settings, registry = home.day_to_run(day), home.settings.train, home.cart_registry
    sessions = Sessions.from_events(_latest_events(home, day), current_items(home, day))
    through = to_date(sessions.day[sessions.ends].max()) if len(sessions.ends) else None
    recipe = replace(CART_RECIPES[settings.recipe], seed=settings.seed)
    recipe = replace(recipe, passes=min(recipe.passes, settings.max_epochs or recipe.passes))
    log.info("Training the add-to-cart model on %s.", device(home))
    current = bundle_to_beat(registry, CartBundle.load)
    return train_and_record(
        registry,
        settings.recipe,
        through,
        lambda: train_candidate(sessions, recipe, current, device(home), track),
    )


@step
def rollback_cart(home: Home, version: str | None = None) -> str:
    delete_overdue_bundles(home)
    trainings = home.cart_registry.load()
    trainings.current = version_to_restore(trainings, version)
    _served(home, trainings.current)
    home.cart_registry.save(trainings)
    return trainings.current


def load_cart(home: Home) -> CartPredictor | None:
    if version := home.cart_registry.load().current:
        return CartPredictor(version, _served(home, version), frozenset(home.settings.input.unsuggestible()))
    return None


def _served(home: Home, version: str) -> CartModel:
    try:
        return load_stage(home.cart_registry.folder(version), "served")
    except BrokenBundle as error:
        raise NightfillError(
            f"Cart bundle {version} is refused: {error}. Run `nightfill rollback --cart`, or train again."
        ) from None


def _latest_events(home: Home, day: date) -> pa.Table:
    """About MAX_EVENTS views and carts: the latest days', and in a very busy shop only some shoppers'."""
    events = home.lake.dataset("events")
    wanted = pc.field("event").isin(["view", "cart"]) & (pc.field("day") <= day) & pc.field("first_copy")
    days = pc.value_counts(events.to_table(["day"], wanted)["day"]).sort("descending", by="values")
    totals = days.field("counts").to_numpy().cumsum()
    kept = max(MIN_DAYS, int((totals <= MAX_EVENTS).sum()))
    share = MAX_EVENTS / totals[:kept].max(initial=1)
    latest = events.scanner(COLUMNS, wanted & pc.field("day").isin(days.field("values")[:kept]))
    batches = (
        batch.filter(scatter(hash_texts(batch["user_id"].to_pylist()), 0) < share)
        for batch in latest.to_batches()
    )
    return pa.Table.from_batches(batches, latest.projected_schema)
