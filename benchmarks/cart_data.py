"""The two public data sets as sessions with carts."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.data import retail
from nightfill.models.cart.sessions import Sessions
from nightfill.models.data.history import number_events


def online_retail(folder: Path) -> Sessions:
    """An order stands in for a session, and each of its lines, in file order, for a cart event."""
    lines, items = retail(folder, bar_fees=True, owner="InvoiceNo")
    events = lines.append_column("event", [["cart"] * len(lines)])
    return _sessions(events.append_column("occurred_at", [np.arange(len(lines))]), items)


def retailrocket(folder: Path) -> Sessions:
    text = csv.ConvertOptions(column_types={"user_id": pa.string()})
    events = csv.read_csv(folder / "retailrocket_buyers.csv.gz", convert_options=text)
    events = events.filter(pc.field("event") != "purchase")
    # The file numbers items shopper by shopper, so an id's digits would give away the rest of its session.
    number = events["item_id"].to_numpy()
    ids = pa.array(np.random.default_rng(0).permutation(number.max() + 1).astype(str))
    events = events.drop_columns("item_id").append_column("item_id", ids.take(number))
    no_text = pa.nulls(len(ids), pa.string())
    items = pa.table(
        {"item_id": ids, "title": no_text, "category": no_text, "suggestible": [True] * len(ids)}
    )
    return _sessions(events.append_column("occurred_at", events["timestamp"]), items)


def _sessions(events: pa.Table, items: pa.Table) -> Sessions:
    keys = ["user_id", "item_id", "event", "occurred_at", "timestamp"]
    events = events.group_by(keys).aggregate([])
    for flag in ("available", "in_catalog"):
        items = items.append_column(flag, [[True] * len(items)])
    return Sessions.from_history(
        number_events(events.append_column("day", events["timestamp"].cast(pa.date32()))), items
    )


DATA_SETS = {"retail": online_retail, "retailrocket": retailrocket}
