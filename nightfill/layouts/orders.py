"""Exports that give an order's own fields on only one of its lines."""

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.extract import with_column
from nightfill.layouts.layout import LogLayout


def fill_from_order(rows: pa.Table, layout: LogLayout) -> pa.Table:
    rows = _fill(rows, "timestamp", rows["order_id"])
    # Two orders can have the same name, so their times tell them apart.
    order = pc.binary_join_element_wise(rows["order_id"], rows["timestamp"], "\n")
    for role in ("user_id", *layout.filter_roles()):
        rows = _fill(rows, role, order)
    return rows


def _fill(rows: pa.Table, role: str, order: pa.ChunkedArray) -> pa.Table:
    """Fill blanks from the orders whose other lines agree."""
    given = pa.table({"order": order, "value": rows[role]}).drop_null()
    values = given.group_by("order").aggregate([("value", "min"), ("value", "max")])
    agreed = values.filter(pc.field("value_min") == pc.field("value_max"))
    filled = pc.coalesce(rows[role], agreed["value_min"].take(pc.index_in(order, agreed["order"])))
    return with_column(rows, role, filled)
