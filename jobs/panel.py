"""The home's histories, as the interactions that the models take."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.home import Home
from nightfill.jobs.intake.items import items_on, stock_history
from nightfill.jobs.intake.strays import last_trading_day
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import HISTORY_COLUMNS, Interactions, to_date, to_day
from nightfill.models.data.panel import panel
from nightfill.storage.schemas import HISTORIES
from nightfill.storage.shopper_table import ShopperTable
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.transaction import Transaction


def add_nights_panel(home: Home, lake: Transaction) -> None:
    """Whichever step needs it first builds it."""
    if not lake.parts("panel"):
        lake.append("panel", _panel(home, lake, _nights_catalog(lake), lake.night.day).to_table())


def nights_panel(lake: Snapshot) -> Interactions:
    return Interactions.from_table(lake.dataset("panel").to_table(), _nights_catalog(lake))


def training_panel(home: Home, day: date) -> Interactions:
    """Through that day, with the stock as it was known in each night."""
    with pinned_histories(home, day) as lake:
        items = items_on(home, lake, day)
        return _panel(home, lake, Catalog.from_table(items, stock_history(lake, items["item_id"])), day)


@contextmanager
def pinned_histories(home: Home, day: date) -> Iterator[Snapshot]:
    """A snapshot whose histories have all events through `day`, even those that no night has taken in."""
    from nightfill.jobs.nightly.histories import update_histories  # `enrich` and `recommend` need no Spark

    with home.lake.draft() as lake:
        update_histories(home, lake, max(day, lake.commit.day or day))
        yield lake


def history_rows(lake: Snapshot, where: pc.Expression) -> pa.RecordBatchReader:
    batches = ShopperTable(lake, "histories").scan(None, HISTORY_COLUMNS, where)
    return pa.RecordBatchReader.from_batches(pa.schema(map(HISTORIES.field, HISTORY_COLUMNS)), batches)


def _nights_catalog(lake: Snapshot) -> Catalog:
    return Catalog.from_table(lake.dataset("items").to_table())


def _panel(home: Home, lake: Snapshot, catalog: Catalog, day: date) -> Interactions:
    """Trends and held-out days count back from its last day, so it leaves out stray rows after that."""
    data = panel(history_rows(lake, pc.field("day") <= day), catalog, home.settings.compute.panel_events)
    days, counts = np.unique(data.day, return_counts=True)
    last = last_trading_day(dict(zip(map(to_date, days), counts.tolist(), strict=True)))
    return data.where(data.day <= to_day(last)) if last else data
