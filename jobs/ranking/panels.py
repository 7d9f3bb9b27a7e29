"""The home's events, as the logs that the models take."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.items import current_items, tonights_items
from nightfill.models.catalog import Catalog
from nightfill.models.log import COLUMNS, Log
from nightfill.models.panel import panel
from nightfill.storage.schemas import EVENTS
from nightfill.storage.shopper_table import ShopperTable


def log_through(home: Home, day: date) -> Log:
    """The panel of all events ingested, through that day."""
    due = pc.field("first_copy") & (pc.field("day") <= day)
    batches = home.lake.dataset("events").to_batches(columns=COLUMNS, filter=due)
    return _panel(home, batches, Catalog.from_table(current_items(home, day)))


def tonights_panel(home: Home) -> Log:
    """Of the sessionized histories."""
    catalog = Catalog.from_table(tonights_items(home, tonight(home)))
    events = ShopperTable(home.lake, "histories").batches(None, COLUMNS, described(catalog))
    log = _panel(home, events, catalog)
    # An item that a sample of the shoppers never took was still taken by someone, and may be suggested.
    return replace(log, catalog=replace(catalog, in_catalog=catalog.in_catalog | (log.share < 1)))


def described(catalog: Catalog) -> pc.Expression:
    """True of every event, unless a file was retracted since they were sessionized."""
    return pc.field("item_id").isin(catalog.ids)


def _panel(home: Home, batches: Iterable[pa.RecordBatch], catalog: Catalog) -> Log:
    events = pa.RecordBatchReader.from_batches(pa.schema(map(EVENTS.field, COLUMNS)), batches)
    return panel(events, catalog, home.settings.compute.panel_events)


def tonight(home: Home) -> date:
    if day := home.lake.state().day:
        return day
    raise NightfillError("No day has been sessionized. Run `nightfill sessionize`, or `nightfill nightly`.")
