"""The home's histories, as the interactions that the models take."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.intake.items import items_on
from nightfill.jobs.intake.stock import stock_history
from nightfill.jobs.intake.strays import last_trading_day
from nightfill.jobs.products import Products
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import HISTORY_COLUMNS, LEDGER_COLUMNS, Interactions, to_date, to_day
from nightfill.models.data.panel import draws, share_within
from nightfill.models.features.recent import WholeShop
from nightfill.storage.shopper_table import ShopperTable, shards, shoppers_with
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.temporary import temporary_store
from nightfill.storage.transaction import Transaction

SHARD_EVENTS = 2_000_000


def update_panel(home: Home, lake: Transaction) -> None:
    """Bring the stored panel up to the night. Only the histories that have changed are read."""
    products, stored, day = nights_products(lake), ShopperTable(lake, "panel"), lake.night.day
    shoppers, lake.commit.panel_share = _panels_shoppers(home, lake, day)
    wanted, held = stored.outdated(shoppers)
    if len(wanted) or len(held):
        catalog = Catalog.from_table(products.as_items())
        histories = _in_shards(lake, products, wanted, day)
        entries = (Interactions.from_history(rows, catalog).to_table() for rows in histories)
        stored.update(lake.append("panel", entries), wanted, stale=held["user_id"].combine_chunks())


def update_recent_panel(home: Home, lake: Transaction) -> None:
    """Only a bundle reads it, and only where the night's panel is a sample."""
    lake.drop("recent_panel")
    if lake.night.bundle and lake.commit.panel_share < 1 and len(sample := nights_panel(lake)):
        recent = _whole_shop(home, lake, nights_products(lake), sample).recent(sample)
        lake.append("recent_panel", recent.to_table())


def panel_of_night(home: Home, lake: Snapshot, products: Products) -> Interactions:
    """For whoever may come before the night has made its lists, and with them its panels."""
    if "lists" in lake.night.outputs and lake.parts("panel_index"):
        return nights_panel(lake)
    data = _panel(home, lake, products, None, lake.night.day)
    if not _is_sample(data):
        return data
    return replace(data, recent=lambda sample: _whole_shop(home, lake, products, sample).recent(sample))


def nights_products(lake: Snapshot) -> Products:
    return Products(lake.dataset("items").to_table())


def nights_panel(lake: Snapshot) -> Interactions:
    """It has no ledger, so a return or a login on a stray day holds."""
    catalog = Catalog.from_table(nights_products(lake).as_items())
    data = Interactions.from_table(ShopperTable(lake, "panel").read(), catalog)
    data = replace(_without_strays(data), share=lake.commit.panel_share)

    def recent(sample: Interactions) -> Interactions:
        stored = Interactions.from_table(lake.dataset("recent_panel").to_table(), catalog)
        return replace(stored, share=sample.share, predicts_purchases=sample.predicts_purchases)

    return replace(data, recent=recent) if lake.parts("recent_panel") else data


def training_panel(home: Home, day: date) -> Interactions:
    return panel_and_products(home, day)[0]


def panel_and_products(home: Home, day: date) -> tuple[Interactions, Products]:
    """Through that day, with the stock, the returns and the logins as they were known in each night."""
    with pinned_histories(home, day) as lake:
        items = items_on(home, lake, day).table
        stock = stock_history(lake, items, home.settings.input.catalog_layout().full)
        data = _panel(home, lake, products := Products(items), stock, day)
        if _is_sample(data):
            data = replace(data, recent=_whole_shop(home, lake, products, data).recent)
        return data, products


@contextmanager
def pinned_histories(home: Home, day: date) -> Iterator[Snapshot]:
    """A snapshot whose histories have all events through `day`, even those that no night has taken in."""
    from nightfill.jobs.histories.update import update_histories  # `enrich` and `recommend` need no Spark

    with home.lake.draft() as lake:
        update_histories(home, lake, max(day, lake.commit.day or day))
        yield lake


def history_rows(lake: Snapshot, products: Products, where: pc.Expression, shoppers: pa.Table) -> pa.Table:
    """Of those entries of the index."""
    columns = [*HISTORY_COLUMNS, *LEDGER_COLUMNS, "price"]
    return products.of(ShopperTable(lake, "histories").read(shoppers, columns, where))


def sampled_shoppers(lake: Snapshot, events: int, max_events: int) -> tuple[pa.Table, float]:
    """The index of the histories that should hold at most `max_events` of those events, and their share."""
    index, share = ShopperTable(lake, "histories").index(), share_within(events, max_events)
    return index.filter(draws(index["user_id"]) <= share) if share < 1 else index, share


def _panels_shoppers(home: Home, lake: Snapshot, day: date) -> tuple[pa.Table, float]:
    events = lake.dataset("events").count_rows(filter=pc.field("day") <= day)
    return sampled_shoppers(lake, events, home.settings.compute.panel_events)


def _in_shards(lake: Snapshot, products: Products, shoppers: pa.Table, day: date) -> Iterator[pa.Table]:
    for shard in shards(shoppers, shoppers_with(lake, SHARD_EVENTS)):
        yield history_rows(lake, products, pc.field("day") <= day, shard)


def _panel(home: Home, lake: Snapshot, products: Products, stock: pa.Table | None, day: date) -> Interactions:
    shoppers, share = _panels_shoppers(home, lake, day)
    rows = history_rows(lake, products, pc.field("day") <= day, shoppers)
    data = Interactions.from_history(rows, Catalog.from_table(products.as_items(), stock))
    return _without_strays(replace(data, share=share).through(to_day(day)))


def _without_strays(data: Interactions) -> Interactions:
    """Trends and held-out days count back from a panel's last day, so stray rows after that are left out."""
    days, counts = np.unique(data.day, return_counts=True)
    last = last_trading_day(dict(zip(map(to_date, days), counts.tolist(), strict=True)))
    return data.through(to_day(last)) if last and to_day(last) < data.last_day else data


def _is_sample(data: Interactions) -> bool:
    return data.share < 1 and len(data) > 0


def _whole_shop(home: Home, lake: Snapshot, products: Products, sample: Interactions) -> WholeShop:
    everyone = ShopperTable(lake, "histories").index()
    logs = map(sample.others, _in_shards(lake, products, everyone, to_date(sample.last_day)))
    return WholeShop(logs, home.settings.compute.panel_events, str(temporary_store().address))
