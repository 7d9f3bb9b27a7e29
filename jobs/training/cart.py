"""Training the add-to-cart model."""

import logging
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.bundles import device
from nightfill.jobs.intake.items import items_on
from nightfill.jobs.intake.strays import last_trading_day
from nightfill.jobs.panel import history_rows, pinned_histories, sampled_shoppers
from nightfill.jobs.products import Products
from nightfill.jobs.steps import step
from nightfill.jobs.training.promotion import TrainingRun
from nightfill.models.cart.bundle import CartBundle
from nightfill.models.cart.challenger import train_challenger
from nightfill.models.cart.recipe import CART_RECIPES
from nightfill.models.cart.sessions import Sessions
from nightfill.models.data.interactions import to_date
from nightfill.progress import track
from nightfill.storage.registry import Training
from nightfill.storage.scans import count_by
from nightfill.storage.snapshot import Snapshot

log = logging.getLogger(__name__)

MAX_EVENTS, MIN_DAYS = 2_000_000, 28


@step
def train_cart(home: Home, day: date | None = None) -> Training:
    """On the views and carts through `day`. A refused or skipped challenger is an outcome, not an error."""
    day, settings, run = home.day_to_run(day), home.settings.train, TrainingRun(home, home.cart_registry)
    with pinned_histories(home, day) as lake:
        products = Products(items_on(home, lake, day).table)
        sessions = Sessions.from_history(_latest_events(lake, products, day), products.as_items())
    through = to_date(int(sessions.day[sessions.ends].max())) if len(sessions.ends) else None
    recipe = replace(CART_RECIPES[settings.recipe], seed=settings.seed)
    recipe = replace(recipe, passes=min(recipe.passes, settings.max_epochs or recipe.passes))
    log.info("Training the add-to-cart model on %s.", device(home))
    current = run.bundle_to_beat(CartBundle.load)
    return run.record(through, partial(train_challenger, sessions, recipe, current, device(home), track))


def _latest_events(lake: Snapshot, products: Products, day: date) -> pa.Table:
    """Up to about MAX_EVENTS views and carts: the latest days', and in a busy shop only some shoppers'."""
    browsing = pc.field("event").isin(["view", "cart"])
    counts = count_by("day", lake.dataset("events").filter(browsing & (pc.field("day") <= day)))
    last = last_trading_day(counts) or day
    days = sorted((day for day in counts if day <= last), reverse=True)
    kept = max(MIN_DAYS, sum(total <= MAX_EVENTS for total in accumulate(counts[day] for day in days)))
    latest = (pc.field("day") >= min(days[:kept], default=day)) & (pc.field("day") <= last)
    stayed = pc.field("undone_on").is_null() | (
        pc.field("undone_on") > pc.field("day")
    )  # in the cart, that day
    shoppers, _ = sampled_shoppers(lake, sum(counts[day] for day in days[:kept]), MAX_EVENTS)
    return history_rows(lake, products, browsing & latest & stayed, shoppers)
