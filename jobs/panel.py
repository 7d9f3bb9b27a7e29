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
from nightfill.models.data.panel import panel
from nightfill.models.features.recent import WholeShop
from nightfill.storage.schemas import HISTORIES
from nightfill.storage.shopper_table import ShopperTable, shards, shoppers_with
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.temporary import temporary_store
from nightfill.storage.transaction import Transaction

SHARD_EVENTS = 2_000_000


def add_nights_panel(home: Home, lake: Transaction) -> None:
    """Whichever step needs it first builds it."""
    if not lake.parts("panel"):
        lake.append("panel", panel_of_night(home, lake, nights_products(lake)).to_table())


def add_recent_panel(home: Home, lake: Transaction) -> None:
    """Only a bundle reads it, and only where the night's panel is a sample."""
    if lake.night.bundle and lake.parts("panel", pc.field("share") < 1):
        sample = nights_panel(lake)
        recent = _whole_shop(home, lake, nights_products(lake), sample).recent(sample)
        lake.append("recent_panel", recent.to_table())


def panel_of_night(home: Home, lake: Snapshot, products: Products) -> Interactions:
    """From the histories, for whoever comes when the stored one has been dropped."""
    data = _panel(home, lake, products, None, lake.night.day)
    if not _is_sample(data):
        return data
    return replace(data, recent=lambda sample: _whole_shop(home, lake, products, sample).recent(sample))


def nights_products(lake: Snapshot) -> Products:
    return Products(lake.dataset("items").to_table())


def nights_panel(lake: Snapshot) -> Interactions:
    catalog = Catalog.from_table(nights_products(lake).as_items())

    def stored(table: str) -> Interactions:
        return Interactions.from_table(lake.dataset(table).to_table(), catalog)

    data = stored("panel")
    return replace(data, recent=lambda _: stored("recent_panel")) if lake.parts("recent_panel") else data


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


def history_rows(
    lake: Snapshot, products: Products, where: pc.Expression, shard: pa.Table | None = None
) -> pa.RecordBatchReader:
    columns = [*HISTORY_COLUMNS, *LEDGER_COLUMNS, "price"]
    batches = ShopperTable(lake, "histories").scan(shard, columns, where)
    tables = (products.of(pa.table(batch)) for batch in batches)
    schema = pa.schema(map(HISTORIES.field, columns))
    return pa.RecordBatchReader.from_batches(
        schema, (batch for rows in tables for batch in rows.to_batches())
    )


def _panel(home: Home, lake: Snapshot, products: Products, stock: pa.Table | None, day: date) -> Interactions:
    """Trends and held-out days count back from its last day, so it leaves out stray rows after that."""
    rows, catalog = (
        history_rows(lake, products, pc.field("day") <= day),
        Catalog.from_table(products.as_items(), stock),
    )
    data = panel(rows, catalog, home.settings.compute.panel_events).through(to_day(day))
    days, counts = np.unique(data.day, return_counts=True)
    last = last_trading_day(dict(zip(map(to_date, days), counts.tolist(), strict=True)))
    return data.through(to_day(last)) if last and to_day(last) < data.last_day else data


def _is_sample(data: Interactions) -> bool:
    return data.share < 1 and len(data) > 0


def _whole_shop(home: Home, lake: Snapshot, products: Products, sample: Interactions) -> WholeShop:
    pieces = shards(ShopperTable(lake, "histories").index(), shoppers_with(lake, SHARD_EVENTS))
    known = pc.field("day") <= to_date(sample.last_day)
    logs = (sample.others(history_rows(lake, products, known, shard).read_all()) for shard in pieces)
    return WholeShop(logs, home.settings.compute.panel_events, str(temporary_store().address))
