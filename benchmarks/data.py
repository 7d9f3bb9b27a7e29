"""The public data sets as logs, read without Spark so that a bare GPU host can run the benchmarks."""

import tomllib
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nightfill.models.data.catalog import Catalog
from nightfill.models.data.history import number_events
from nightfill.models.data.interactions import Interactions


@dataclass(frozen=True)
class DataSet:
    scored_from: date
    hidden_share: float


DATA_SETS = {
    "beauty": DataSet(date(2014, 6, 15), 0.1),
    "retail": DataSet(date(2011, 11, 16), 0.2),  # postage and fees are targets, but never suggested
    "retail-with-fees": DataSet(date(2011, 11, 16), 0.2),  # the whole catalog is ranked
    "tafeng": DataSet(date(2001, 2, 15), 0.1),
}
NATIVE_FILES = {"beauty": "amazon_beauty", "tafeng": "tafeng"}


def load(folder: Path, name: str, file_order: bool = False) -> Interactions:
    native = NATIVE_FILES.get(name)
    events, items = _native(folder, native) if native else retail(folder, name == "retail")
    at = pa.array(range(len(events))) if file_order else events["timestamp"]
    columns = {
        "occurred_at": at,
        "day": events["timestamp"].cast(pa.date32()),
        "event": ["purchase"] * len(events),
    }
    columns |= {"price": events["price"]} if "price" in events.column_names else {}
    events = pa.table({"user_id": events["user_id"], "item_id": events["item_id"], **columns})
    # No item counts as listed in advance: a catalog of the whole span would tell of items to come.
    items = items.append_column("available", [[True] * len(items)]).append_column(
        "in_catalog", [[False] * len(items)]
    )
    return Interactions.from_history(number_events(events), Catalog.from_table(items))


def _read(path: Path, *text_columns: str) -> pa.Table:
    return csv.read_csv(
        path, convert_options=csv.ConvertOptions(column_types=dict.fromkeys(text_columns, "string"))
    )


def _native(folder: Path, stem: str) -> tuple[pa.Table, pa.Table]:
    events = _read(folder / f"{stem}.csv.gz", "user_id", "item_id")
    events = events.set_column(2, "timestamp", events["timestamp"].cast(pa.timestamp("s")))
    items = _read(folder / f"{stem}_items.csv.gz", "item_id", "category")
    if "title" not in items.column_names:
        items = items.append_column("title", pa.nulls(len(items), pa.string()))
    return events, items.append_column("suggestible", [[True] * len(items)])


def retail(folder: Path, bar_fees: bool, owner: str = "CustomerID") -> tuple[pa.Table, pa.Table]:
    lines = _read(folder / "online_retail.csv.gz", "InvoiceNo", "StockCode", "CustomerID")
    lines = lines.filter(pc.utf8_is_digit(lines["CustomerID"])).filter(
        ~pc.starts_with(pc.field("InvoiceNo"), "C")
    )
    events = lines.select([owner, "StockCode", "InvoiceDate", "UnitPrice"]).rename_columns(
        ["user_id", "item_id", "timestamp", "price"]
    )
    items = lines.group_by("StockCode", use_threads=False).aggregate([("Description", "first")])
    preset = tomllib.loads((files("nightfill") / "layouts/presets/online-retail.toml").read_text())
    fees = preset["never_suggest"] if bar_fees else []
    return events, pa.table(
        {
            "item_id": items["StockCode"],
            "title": items["Description_first"],
            "category": pa.nulls(len(items), pa.string()),
            "suggestible": pc.invert(pc.is_in(items["StockCode"], pa.array(fees, pa.string()))),
        }
    )
