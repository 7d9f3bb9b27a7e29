"""The home's histories, as the interactions that the models take."""

from collections.abc import Iterator
from contextlib import contextmanager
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
from nightfill.storage.schemas import HISTORIES
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.transaction import Transaction


def add_nights_panel(home: Home, lake: Transaction) -> None:
    """Whichever step needs it first builds it."""
    if not lake.parts("panel"):
        lake.append("panel", panel_of_night(home, lake, nights_products(lake)).to_table())


def panel_of_night(home: Home, lake: Snapshot, products: Products) -> Interactions:
    """From the histories, for whoever comes when the stored one has been dropped."""
    return _panel(home, lake, products, None, lake.night.day)


def nights_products(lake: Snapshot) -> Products:
    return Products(lake.dataset("items").to_table())


def nights_panel(lake: Snapshot) -> Interactions:
    catalog = Catalog.from_table(nights_products(lake).as_items())
    return Interactions.from_table(lake.dataset("panel").to_table(), catalog)


def training_panel(home: Home, day: date) -> Interactions:
    return panel_and_products(home, day)[0]


def panel_and_products(home: Home, day: date) -> tuple[Interactions, Products]:
    """Through that day, with the stock, the returns and the logins as they were known in each night."""
    with pinned_histories(home, day) as lake:
        items = items_on(home, lake, day).table
        stock = stock_history(lake, items, home.settings.input.catalog_layout().full)
        return _panel(home, lake, Products(items), stock, day), Products(items)


@contextmanager
def pinned_histories(home: Home, day: date) -> Iterator[Snapshot]:
    """A snapshot whose histories have all events through `day`, even those that no night has taken in."""
    from nightfill.jobs.histories.update import update_histories  # `enrich` and `recommend` need no Spark

    with home.lake.draft() as lake:
        update_histories(home, lake, max(day, lake.commit.day or day))
        yield lake


def history_rows(lake: Snapshot, products: Products, where: pc.Expression) -> pa.RecordBatchReader:
    columns = [*HISTORY_COLUMNS, *LEDGER_COLUMNS, "price"]
    batches = ShopperTable(lake, "histories").scan(None, columns, where)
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
