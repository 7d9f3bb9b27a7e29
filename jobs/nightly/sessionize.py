"""Begin a night: bring the histories up to its day, and fix its items and its bundle."""

import logging
from datetime import date

from nightfill.home import Home
from nightfill.jobs.histories.update import update_histories
from nightfill.jobs.intake.changed_settings import refuse_changed_settings
from nightfill.jobs.intake.items import items_on
from nightfill.jobs.products import Products
from nightfill.jobs.steps import step
from nightfill.jobs.upkeep.forgetting import delete_overdue_bundles
from nightfill.storage.night import Night
from nightfill.storage.schemas import DELIVERED

log = logging.getLogger(__name__)


@step
def sessionize(home: Home, day: date | None = None) -> Night:
    """For `day`, or the newest day already run if that is later. The same inputs make the same night."""
    day = home.day_to_run(day)
    delete_overdue_bundles(home)
    trainings = home.registry.load()
    with home.lake.transaction() as lake:
        refuse_changed_settings(home, lake)
        previous, day = lake.commit.night, max(day, lake.commit.day or day)
        shoppers = update_histories(home, lake, day)
        if catalogs := [d for d in lake.deliveries if d.is_catalog and not d.night]:
            for catalog in catalogs:
                catalog.night = day
            lake.save_deliveries(lake.deliveries)
        items, cut_short = items_on(home, lake, day)
        night = Night(
            day=day,
            batch=max((delivery.batch for delivery in lake.deliveries), default=0),
            events_below=lake.commit.next_number,
            bundle=trainings.current,
            baseline=trainings.best_baseline,
            cut_catalogs=tuple(catalog.path for catalog in cut_short),
        )
        earlier_items = lake.dataset("items").to_table()
        if Products(items).regroups(earlier_items):  # the stored panel names products
            lake.drop("panel")
            lake.drop("panel_index")
        if shoppers or not previous or night != previous.with_outputs() or items != earlier_items:
            lake.commit.night = night
            lake.replace("items", items)
        lake.merge_small_parts(*DELIVERED)
    log.info("Sessionized %s shoppers through %s", f"{shoppers:,}", day)
    return lake.night
