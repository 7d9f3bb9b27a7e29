"""Checking the rows of a catalog, and telling which items are on sale."""

import re
from collections.abc import Collection
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.amounts import currencies, decimal_mark
from nightfill.layouts.columns import columns_by_role
from nightfill.layouts.extract import map_distinct, without
from nightfill.layouts.layout import CatalogLayout
from nightfill.layouts.row_checks import (
    NO_ITEM,
    CheckedRows,
    check_ids,
    read_amounts,
    read_ids,
    read_product_ids,
    reject_broken,
    require_item,
    tidy_descriptions,
)
from nightfill.storage.emails import redact

MAX_LINK = 2000
# Stock as platforms write it, in lower case and letters only. What can be ordered is on sale.
ON_SALE = re.compile(
    r"true|t|yes|y|instock|available|active|(on)?backorder|preorder|presale|lowstock|limited(availability|stock)"
    r"|onlineonly|availablefororder|madetoorder|buildtoorder"
)
OFF_SALE = re.compile(
    r"false|f|no|n|outofstock|soldout|(un|not)available|notinstock|discontinued|inactive|archived|draft|instoreonly"
)


def check_catalog_rows(rows: pa.Table, layout: CatalogLayout, names: Collection[str]) -> CheckedRows:
    """`names` are the file's columns."""
    checked = CheckedRows(rows)
    checked["user_id"] = checked["timestamp"] = pa.nulls(len(rows), pa.string())
    reject_broken(checked)
    checked["item_id"] = read_ids(checked["item_id"], layout)
    checked["product_id"] = pc.replace_substring_regex(checked["product_id"], "^id:", "")  # WooCommerce
    read_product_ids(checked, layout)
    _fill_from_product(checked, layout)
    checked.need_ids = len(checked.rows)
    checked.lacking[NO_ITEM] = checked["item_id"].null_count
    require_item(checked, checked["item_id"].is_null(), layout)
    check_ids(checked, "item_id")
    _read_stock(checked, layout, names)
    checked["currency"] = currencies(checked["currency"], checked["price"])
    mark = layout.decimal or decimal_mark(checked.rows["price"])
    checked["price"] = read_amounts(checked, "price", layout, mark)
    for role in checked.filled("url", "image_url"):
        checked[role] = without(map_distinct(checked[role], _link, pa.string()), layout.placeholders)
    tidy_descriptions(checked, layout)
    return checked


def _fill_from_product(checked: CheckedRows, layout: CatalogLayout) -> None:
    """A product's row is the item that its variants name, or else the first of them."""
    products = checked["product_id"]
    row = pc.coalesce(
        pc.index_in(products, checked["item_id"], skip_nulls=True),
        pc.index_in(products, products, skip_nulls=True),
    )
    for role in set(layout.from_product) & layout.paths().keys():
        checked[role] = pc.coalesce(checked[role], checked[role].take(row))


def _read_stock(checked: CheckedRows, layout: CatalogLayout, names: Collection[str]) -> None:
    stated = without(checked["available"], layout.placeholders)
    checked["available"] = map_distinct(stated, _is_on_sale, pa.bool_())
    checked.reject(
        pc.and_(stated.is_valid(), checked["available"].is_null()),
        "available is not true or false, a number in stock, or a word such as in stock",
    )
    present = columns_by_role(layout, names)
    for rule in layout.off_sale:
        if next(iter(rule), None) in present:  # the first column decides, and the others only narrow it
            tests = [
                pc.match_substring_regex(checked[column].fill_null(""), pattern.pattern, ignore_case=True)
                for column, pattern in rule.items()
                if column in present
            ]
            checked["available"] = pc.and_not(checked["available"].fill_null(True), reduce(pc.and_, tests))


def _link(text: str) -> str | None:
    """The first of a list."""
    link = re.split(r",\s+|,(?=https?://)", text, maxsplit=1)[0]
    return link if len(link) <= MAX_LINK and "\0" not in link and redact(link) == link else None


def _is_on_sale(text: str) -> bool | None:
    if re.fullmatch(r"'?-?\d+([.,]\d+)?", text):
        return float(text.lstrip("'").replace(",", ".")) > 0
    word = re.sub(r"https?://schema\.org/|[\s_-]", "", text.lower())
    return True if ON_SALE.fullmatch(word) else False if OFF_SALE.fullmatch(word) else None
