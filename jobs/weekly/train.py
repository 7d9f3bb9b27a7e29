"""The weekly job: train a candidate, judge it, and promote or refuse it."""

import logging
from dataclasses import replace
from datetime import date
from functools import partial

from nightfill.home import Home
from nightfill.jobs.ranking.bundles import device, recipe
from nightfill.jobs.ranking.panels import log_through
from nightfill.jobs.weekly.forgetting import START_AFRESH, is_due
from nightfill.jobs.weekly.trainings import bundle_to_beat, train_and_record
from nightfill.models.data.interactions import to_date
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.challenger import train_challenger
from nightfill.progress import track
from nightfill.steps import step
from nightfill.storage.registry import Training

log = logging.getLogger(__name__)


@step
def train(home: Home, day: date | None = None) -> Training:
    """On the events through `day`. A refused or skipped candidate is an outcome, not an error."""
    shop = log_through(home, home.day_to_run(day))
    through = to_date(shop.last_day) if len(shop) else None
    log.info("Training on %s through %s.", device(home), through or "an empty log")
    if shop.share < 1:
        log.info("The log is above compute.panel_events, so 1 shopper in %d is read.", 1 / shop.share)
    if not shop.predicts_purchases:
        log.warning("The log has too few purchases, so the models predict views and carts as well.")
    current = bundle_to_beat(home.registry, partial(Bundle.load, device=device(home)))
    if current and is_due(home.registry, home.registry.load().current_training, START_AFRESH):
        current = replace(current, from_scratch_on=0)  # too long ago to start from, but still the one to beat
    return train_and_record(
        home.registry,
        home.settings.train.recipe,
        through,
        partial(train_challenger, shop, recipe(home), current, device(home), track),
        is_warm=lambda bundle: bundle.from_scratch_on < shop.last_day,
    )
