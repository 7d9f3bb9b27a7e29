"""The add-to-cart model in a home: train it, or restore a bundle."""

import logging
from dataclasses import replace
from datetime import date
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.intake.items import current_items
from nightfill.jobs.ranking.bundles import device, load_cart_model
from nightfill.jobs.ranking.panels import EVENT_COLUMNS
from nightfill.jobs.weekly.forgetting import delete_overdue_bundles
from nightfill.jobs.weekly.trainings import bundle_to_beat, train_and_record, version_to_restore
from nightfill.models.cart.bundle import CartBundle
from nightfill.models.cart.challenger import train_challenger
from nightfill.models.cart.recipe import CART_RECIPES
from nightfill.models.cart.sessions import Sessions
from nightfill.models.data.history import number_events
from nightfill.models.data.interactions import to_date
from nightfill.models.data.panel import sample
from nightfill.progress import track
from nightfill.steps import step
from nightfill.storage.registry import Training
from nightfill.storage.scans import count_by

log = logging.getLogger(__name__)

MAX_EVENTS, MIN_DAYS = 2_000_000, 28


@step
def train_cart(home: Home, day: date | None = None) -> Training:
    """On the views and carts through `day`. A refused or skipped candidate is an outcome, not an error."""
    day, settings, registry = home.day_to_run(day), home.settings.train, home.cart_registry
    sessions = Sessions.from_history(number_events(_latest_events(home, day)), current_items(home, day))
    through = to_date(sessions.day[sessions.ends].max()) if len(sessions.ends) else None
    recipe = replace(CART_RECIPES[settings.recipe], seed=settings.seed)
    recipe = replace(recipe, passes=min(recipe.passes, settings.max_epochs or recipe.passes))
    log.info("Training the add-to-cart model on %s.", device(home))
    current = bundle_to_beat(registry, CartBundle.load)
    return train_and_record(
        registry,
        settings.recipe,
        through,
        lambda: train_challenger(sessions, recipe, current, device(home), track),
    )


@step
def rollback_cart(home: Home, version: str | None = None) -> str:
    delete_overdue_bundles(home)
    trainings = home.cart_registry.load()
    trainings.current = version_to_restore(trainings, version)
    load_cart_model(home, trainings.current)
    home.cart_registry.save(trainings)
    return trainings.current


def _latest_events(home: Home, day: date) -> pa.Table:
    """At most MAX_EVENTS views and carts: the latest days', and in a very busy shop only some shoppers'."""
    events = home.lake.dataset("events")
    wanted = pc.field("event").isin(["view", "cart"]) & (pc.field("day") <= day) & pc.field("first_copy")
    counts = count_by("day", events.filter(wanted))
    days = sorted(counts, reverse=True)
    kept = max(MIN_DAYS, sum(total <= MAX_EVENTS for total in accumulate(counts[day] for day in days)))
    latest = events.scanner(EVENT_COLUMNS, wanted & (pc.field("day") >= min(days[:kept], default=day)))
    return sample(latest.to_reader(), MAX_EVENTS)[0]
