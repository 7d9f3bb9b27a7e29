"""Training the model behind the fills and the lists."""

import logging
from dataclasses import replace
from datetime import date
from functools import partial

from nightfill.home import Home
from nightfill.jobs.bundles import device, recipe
from nightfill.jobs.lists.rules import past_rules
from nightfill.jobs.panel import panel_and_products
from nightfill.jobs.steps import step
from nightfill.jobs.training.promotion import TrainingRun
from nightfill.jobs.upkeep.forgetting import START_AFRESH, is_due
from nightfill.models.data.interactions import to_date
from nightfill.models.training.bundle import Bundle
from nightfill.models.training.challenger import train_challenger
from nightfill.models.training.lists import with_lists
from nightfill.progress import track
from nightfill.storage.registry import Training

log = logging.getLogger(__name__)


@step
def train(home: Home, day: date | None = None) -> Training:
    """On the events through `day`. A refused or skipped challenger is an outcome, not an error."""
    run = TrainingRun(home, home.registry)
    panel, products = panel_and_products(home, home.day_to_run(day))
    through = to_date(panel.last_day) if len(panel) else None
    log.info("Training on %s through %s.", device(home), through or "an empty log")
    if panel.share < 1:
        log.info("The log is above compute.panel_events, so 1 shopper in %d is read.", 1 / panel.share)
    if not panel.predicts_purchases:
        log.warning("The log has too few purchases, so the models predict views and carts as well.")
    current = run.bundle_to_beat(partial(Bundle.load, device=device(home)))
    if current and is_due(home.registry, run.current, START_AFRESH):
        current = replace(current, from_scratch_on=0)  # too long ago to start from, but still the one to beat
    repeats = home.settings.recommend.repeats == "auto"
    trained = partial(train_challenger, panel, recipe(home), current, device(home), track, repeats)
    rules = partial(past_rules, home.settings, products)
    return run.record(
        through,
        lambda shortfall: with_lists(trained(shortfall), panel, rules, repeats),
        is_warm=lambda bundle: bundle.from_scratch_on < panel.last_day,
    )
