"""Guessing, from a file's first records, the settings that would read it. A guess is only ever proposed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.layouts.advice import NeedsSettings
from nightfill.layouts.blocks import Block
from nightfill.layouts.columns import columns_by_role
from nightfill.layouts.layout import Layout, LogLayout
from nightfill.layouts.times import looks_like_time

SAMPLE_RECORDS, LISTED_COLUMNS = 200, 40

_SHOPPER = "(user|customer|cust|client|shopper|buyer|member|visitor|account|kunden?)"
_ITEM = "(item|product|article|artikel|variant|stock)"
_ID = "(id|number|no|nr|num|code|key|ref|nummer)"
# For each role, the usual names of its column, the likeliest first: in lower case, letters only.
USUAL_NAMES = {
    "user_id": [f"{_SHOPPER}{_ID}|uid", f"({_SHOPPER}|billing)?email(address)?", f"{_SHOPPER}(name)?"],
    "item_id": [f"{_ITEM}?sku", f"{_ITEM}{_ID}|asin|ean|upc|isbn|barcode", f"{_ITEM}(s|name|title)?|basket"],
    "order_id": [f"(order|invoice|transaction|receipt|basket){_ID}", "order|invoice|transaction|receipt"],
    "anonymous_id": [f"(anonymous|device|cookie){_ID}"],
    "quantity": [f"(line)?{_ITEM}?(quantity|qty)(ordered|sold)?|units|menge"],
    "price": [f"(line)?({_ITEM}|unit)?price"],
    "line_total": [f"(line|{_ITEM})(total|amount|revenue)"],
    "currency": ["(order)?currency(code)?"],
    "status": ["(order|financial|payment)(status|state)"],
    "title": [f"{_ITEM}(name|title)", f"{_ITEM}?description", _ITEM],
    "category": [f"{_ITEM}?(category|categories|department)(name)?|producttype"],
}
USUAL_IN_CATALOGS = {
    "item_id": [*USUAL_NAMES["item_id"][:2], "id|code"],
    "title": ["name", *USUAL_NAMES["title"]],
}
# Words in event names. The first that matches counts.
USUAL_EVENTS = {
    "wish|list|search|check.?out|(view|open).*(cart|basket)|visitor|request|policy": "skip",
    "remov.*(cart|basket|bag|product|item)|(cart|basket|bag|product|item).*remov": "remove_from_cart",
    "refund|return": "return",
    "cancel": "cancel",
    "cart|basket|bag": "cart",
    "view|click|watch|visit|detail|^pv$": "view",
    "purchas|buy|bought|order|sale|sold|transaction|payment|paid": "purchase",
}


def missing_columns(layout: Layout, block: Block, roles: list[str]) -> NightfillError:
    """The refusal of a file that has no column for `roles`."""
    if any(map(looks_like_time, block.names)):
        return _no_header(block.names)
    values, lists = _sample(block)
    listed = ", ".join(name[:40] for name in list(values)[:LISTED_COLUMNS])
    wanted = ", ".join(layout.paths()[role][0] for role in roles)
    cause = f"It has no column {wanted}. Its columns are: {listed}{', ...' * (len(values) > LISTED_COLUMNS)}."
    found = columns_by_role(layout, block.names)
    guesses = _guess_columns(layout, values, found)
    if unguessed := [role for role in roles if role not in guesses]:
        if {"order_id"} & {*found, *guesses} and {"user_id", "item_id"} & {*unguessed}:
            return NightfillError(
                f"{cause} If orders and their lines are two tables, join them on the order id beforehand, "
                f"as in SQL. Else set `{'`, `'.join(roles)}` under {layout.TABLE} in nightfill.toml."
            )
        return NightfillError(
            f"{cause} Choose another preset, or set `{'`, `'.join(roles)}` under {layout.TABLE} in "
            "nightfill.toml; a CSV file may also need `separator`, or `columns` if it has no header."
        )
    expand = [path for path in lists if f"{guesses.get('item_id')}.".startswith(f"{path}.")]
    return NeedsSettings(cause, guesses | ({"expand": expand[0]} if expand else {}))


def guess_events(names: Iterable[str]) -> dict[str, str]:
    """The kinds of those event names that tell theirs."""
    kinds = {
        name: [kind for words, kind in USUAL_EVENTS.items() if re.search(words, name, re.I)] for name in names
    }
    return {name: found[0] for name, found in kinds.items() if found}


def basket_separator(items: pa.ChunkedArray) -> str | None:
    """What separates the items of a cell, if many cells list items that other cells hold alone."""
    first = items[:5000].drop_null()
    if not pc.any(pc.match_substring_regex(first, "[,;|]")).as_py():
        return None
    cells = set(first.to_pylist())
    for separator in ",;|":
        lists = [{part.strip() for part in cell.split(separator)} for cell in cells if separator in cell]
        known = sum(not parts.isdisjoint(cells) for parts in lists)
        if known >= 2 and known >= len(lists) / 2 and known >= len(cells) / 10:
            return separator
    return None


def _no_header(cells: list[str]) -> NightfillError:
    """The first row is a shopper's, so none of it is shown."""
    time = next(at for at, cell in enumerate(cells) if looks_like_time(cell))
    others = iter(["user_id", "item_id"])
    names = ["timestamp" if at == time else next(others, f"column_{at + 1}") for at in range(len(cells))]
    return NeedsSettings("It has no header.", {"columns": names}, "the same in the order that the file has")


def _guess_columns(
    layout: Layout, values: dict[str, list[str]], found: dict[str, list[str]]
) -> dict[str, Any]:
    taken = {name for role in found.keys() & {*USUAL_NAMES, "timestamp"} for name in found[role]}
    free = [path for path in values if path not in taken]
    guesses = {}
    if isinstance(layout, LogLayout) and "timestamp" not in found:
        times = [p for p in free if values[p] and sum(map(looks_like_time, values[p])) > len(values[p]) / 2]
        named = [
            p for p in free if re.search("date|time|day", p, re.I) and (p in times or _numbers(values[p]))
        ]
        likely = [
            p for p in named + times if not re.search("birth|dob|ship|deliver|updat|id$|phone", p, re.I)
        ]
        if likely:
            guesses["timestamp"] = likely[0]
    usual = USUAL_NAMES if isinstance(layout, LogLayout) else USUAL_NAMES | USUAL_IN_CATALOGS
    for role, patterns in usual.items():
        if role in layout.paths() and role not in found:
            candidates = (
                path
                for pattern in patterns
                for path in free
                if path not in guesses.values()
                and any(re.fullmatch(pattern, name) for name in _endings(path))
            )
            if path := next(candidates, None):
                guesses[role] = path
    return guesses


def _numbers(values: list[str]) -> bool:
    """As a spreadsheet's day numbers are."""
    return bool(values) and all(re.fullmatch(r"\d{5}([.,]\d+)?", value) for value in values)


def _endings(path: str) -> Iterator[str]:
    """order.customer.id as ordercustomerid, customerid and, for a list such as items.id, itemid."""
    steps = [re.sub("[^a-z]", "", step.lower()) for step in path.split(".")]
    for start in range(len(steps)):
        yield "".join(steps[start:])
        yield "".join([steps[start].removesuffix("s"), *steps[start + 1 :]])


def _sample(block: Block) -> tuple[dict[str, list[str]], list[str]]:
    """Some values of each dotted path, and the paths that hold lists."""
    values: dict[str, list[str]] = defaultdict(list)
    lists = []

    def visit(path: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                visit(f"{path}.{key}".lstrip("."), inner)
        elif isinstance(value, list):
            lists.append(path)
            for inner in value:
                visit(path, inner)
        else:
            values[path] += [] if value in (None, "") else [str(value).strip()]

    records = block.records[:SAMPLE_RECORDS]
    if not isinstance(records, list):
        flat = [name for name in records.column_names if not pa.types.is_nested(records[name].type)]
        values.update({name: [] for name in block.names if name in flat or name not in records.column_names})
        records = records.to_pylist()
    for record in records:
        visit("", record)
    return values, lists
