"""Amazon Personalize's bulk CSV files, each with its schema."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.jobs.export.formats import events, seconds

INTERACTIONS = {
    "USER_ID": {"type": "string"},
    "ITEM_ID": {"type": "string"},
    "TIMESTAMP": {"type": "long"},
    "EVENT_TYPE": {"type": "string"},
    "EVENT_VALUE": {"type": ["float", "null"]},
}
ITEMS = {
    "ITEM_ID": {"type": "string"},
    "PRICE": {"type": ["float", "null"]},
    "CATEGORY_L1": {"type": ["string", "null"], "categorical": True},
    "PRODUCT_DESCRIPTION": {"type": ["string", "null"], "textual": True},
}
FITTING_ID, CATEGORY_LENGTH = r"^[^\r\n]{1,256}$", 1000

log = logging.getLogger(__name__)


def write_personalize(folder: Path, rows: Iterable[pa.Table], items: pa.Table) -> None:
    pieces = (
        [r["user_id"], r["item_id"], seconds(r), pc.utf8_capitalize(events(r)), r["weight"]] for r in rows
    )
    _dataset(folder, "Interactions", INTERACTIONS, pieces)
    # A bar would split the category in two.
    category = pc.utf8_slice_codeunits(pc.replace_substring(items["category"], "|", "/"), 0, CATEGORY_LENGTH)
    _dataset(folder, "Items", ITEMS, [[items["item_id"], items["price"], category, items["title"]]])


def _dataset(
    folder: Path, name: str, fields: dict[str, Any], pieces: Iterable[list[pa.ChunkedArray]]
) -> None:
    schema = {
        "type": "record",
        "name": name,
        "namespace": "com.amazonaws.personalize.schema",
        "version": "1.0",
    }
    listed = {"fields": [{"name": field} | facts for field, facts in fields.items()]}
    (folder / f"{name.lower()}.schema.json").write_text(json.dumps(schema | listed, indent=2) + "\n")
    left_out = 0
    with (folder / f"{name.lower()}.csv").open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(fields) + "\n")
        for columns in pieces:
            rows = fitting = pa.table(columns, list(fields))
            for field in fields.keys() & {"USER_ID", "ITEM_ID"}:
                fitting = fitting.filter(pc.match_substring_regex(fitting[field], FITTING_ID))
            left_out += len(rows) - len(fitting)
            lines = pc.binary_join_element_wise(*map(_cells, fitting.columns), ",", null_handling="replace")
            file.writelines(f"{line}\n" for line in lines.to_pylist())
    if left_out:
        reason = "Personalize takes no id of over 256 characters, or with a line break."
        log.warning("%s.csv leaves out %s rows. %s", name.lower(), f"{left_out:,}", reason)


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Personalize wants a record on one line, and a backslash where CSV would double a quote."""
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    one_line = pc.replace_substring_regex(column, r"[\r\n]", " ")
    return pc.binary_join_element_wise('"', pc.replace_substring_regex(one_line, r'["\\]', r"\\\0"), '"', "")
