"""Order lines: their amounts, which are cancelled or returned, and the fields that they share."""

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.amounts import currencies
from nightfill.layouts.extract import map_distinct, with_column
from nightfill.layouts.layout import DecimalMark, LogLayout
from nightfill.layouts.row_checks import CheckedRows, read_amounts

CANCELLED = {"cancelled", "canceled", "refunded", "voided", "failed", "declined"}


def read_order_lines(checked: CheckedRows, layout: LogLayout, mark: DecimalMark | None) -> None:
    """Give rows a positive quantity, a unit price and a currency. A status or a minus changes the kind."""
    if checked.filled("status"):
        cancelled = map_distinct(checked["status"], _is_cancelled, pa.bool_())
        change_kind(checked, cancelled, "purchase", "cancel")
    if checked.filled("currency", "price", "line_total"):
        priced = pc.coalesce(checked["price"], checked["line_total"])
        checked["currency"] = currencies(checked["currency"], priced)
    _read_quantities(checked, layout, mark)
    price = read_amounts(checked, "price", layout, mark)
    if checked.filled("line_total"):
        total = read_amounts(checked, "line_total", layout, mark)
        price = pc.coalesce(price, pc.divide(total, checked["quantity"]))
    if price.null_count < len(price):  # exports differ in where they put a return's minus
        price = pc.if_else(pc.equal(checked["event"], "return"), pc.abs(price), price)
    checked["price"] = price


def change_kind(checked: CheckedRows, where: pa.Array, old: str, new: str) -> None:
    if where.true_count:
        changed = pc.and_(where.fill_null(False), pc.equal(checked["event"], old))
        checked["event"] = pc.if_else(changed, new, checked["event"])


def _read_quantities(checked: CheckedRows, layout: LogLayout, mark: DecimalMark | None) -> None:
    if not checked.filled("quantity"):
        checked["quantity"] = pa.repeat(1.0, len(checked.rows))
        return
    numbers = read_amounts(checked, "quantity", layout, mark)
    is_zero = pc.equal(numbers, 0).fill_null(False)
    is_negative = pc.less(numbers, 0)
    if numbers.null_count:  # such as -1,000, whose sign is clear if its size is not
        is_negative = pc.coalesce(is_negative, pc.match_substring_regex(checked["quantity"], r"^-\d"))
    for old, new in (("purchase", "return"), ("cancel", "return"), ("cart", "remove_from_cart")):
        change_kind(checked, is_negative, old, new)
    checked["quantity"] = pc.if_else(pc.or_(checked["quantity"].is_null(), is_zero), 1.0, pc.abs(numbers))
    if is_zero.true_count:
        of_order = pc.is_in(checked["event"], pa.array(["purchase", "return"]))
        checked.filter(pc.and_(is_zero, of_order), "quantity of 0")


def _is_cancelled(status: str) -> bool:
    return status.lower().removeprefix("wc-") in CANCELLED  # WooCommerce's database has the prefix


def fill_from_order(rows: pa.Table, layout: LogLayout) -> pa.Table:
    rows = _fill(rows, "timestamp", rows["order_id"])
    # Two orders can have the same name, so their times tell them apart.
    order = pc.binary_join_element_wise(rows["order_id"], rows["timestamp"], "\n")
    for role in ("user_id", "anonymous_id", "status", "currency", *layout.filter_roles()):
        if rows[role].null_count < len(rows):
            rows = _fill(rows, role, order)
    return rows


def _fill(rows: pa.Table, role: str, order: pa.ChunkedArray) -> pa.Table:
    """Fill blanks from the orders whose other lines agree."""
    given = pa.table({"order": order, "value": rows[role]}).drop_null()
    values = given.group_by("order").aggregate([("value", "min"), ("value", "max")])
    agreed = values.filter(pc.field("value_min") == pc.field("value_max"))
    filled = pc.coalesce(rows[role], agreed["value_min"].take(pc.index_in(order, agreed["order"])))
    return with_column(rows, role, filled)
