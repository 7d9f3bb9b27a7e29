"""The home's events, as the logs that the models take."""

from collections.abc import Iterable
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.items import current_items, tonights_items
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.history import number_events
from nightfill.models.data.interactions import HISTORY_COLUMNS, Interactions
from nightfill.models.data.panel import panel
from nightfill.storage.schemas import HISTORIES
from nightfill.storage.shopper_table import ShopperTable

EVENT_COLUMNS = ["user_id", "item_id", "event", "occurred_at", "day"]


def log_through(home: Home, day: date) -> Interactions:
    """The panel of all events ingested, through that day."""
    due = pc.field("first_copy") & (pc.field("day") <= day)
    history = number_events(home.lake.dataset("events").to_table(columns=EVENT_COLUMNS, filter=due))
    catalog = Catalog.from_table(current_items(home, day))
    return panel(history.to_reader(), catalog, home.settings.compute.panel_events)


def tonights_panel(home: Home) -> Interactions:
    """Of the sessionized histories."""
    catalog = Catalog.from_table(tonights_items(home, tonight(home)))
    events = ShopperTable(home.lake, "histories").batches(None, HISTORY_COLUMNS, described(catalog))
    return _panel(home, events, catalog)


def described(catalog: Catalog) -> pc.Expression:
    """True of every event, unless a file was retracted since they were sessionized."""
    return pc.field("item_id").isin(catalog.ids)


def _panel(home: Home, batches: Iterable[pa.RecordBatch], catalog: Catalog) -> Interactions:
    events = pa.RecordBatchReader.from_batches(pa.schema(map(HISTORIES.field, HISTORY_COLUMNS)), batches)
    return panel(events, catalog, home.settings.compute.panel_events)


def tonight(home: Home) -> date:
    if day := home.lake.state().day:
        return day
    raise NightfillError("No day has been sessionized. Run `nightfill sessionize`, or `nightfill nightly`.")
