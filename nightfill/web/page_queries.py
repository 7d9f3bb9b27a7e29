"""What the page reads from the views. Each function is given one transaction, and so sees one night."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Row

from nightfill.database.timeline import Timeline, assumption, read_timeline
from nightfill.list_names import BASES

type Rows = Sequence[Row[Any]]

MOST_FOUND, VISITS_A_PAGE, MOST_ROWS = 20, 8, 200

SHOPPERS = f"""
SELECT user_id FROM (
    SELECT user_id FROM enriched_history WHERE user_id >= %(text)s AND position = 1
    ORDER BY user_id LIMIT {MOST_FOUND}
) AS following WHERE starts_with(user_id, %(text)s)
"""
ITEMS = f"""
SELECT items.* FROM items LEFT JOIN trending USING (item_id)
WHERE item_id = %(text)s OR NOT EXISTS (
    SELECT FROM regexp_split_to_table(lower(%(text)s), '\\s+') AS word
    WHERE strpos(lower(concat_ws(' ', item_id, items.product_id, title, brand, items.category)), word) = 0
)
ORDER BY item_id <> %(text)s, rank, item_id LIMIT {MOST_FOUND}
"""
BEST_SELLERS = f"SELECT items.* FROM trending JOIN items USING (item_id) ORDER BY rank LIMIT {MOST_FOUND}"
SHOPPER = (
    "SELECT user_id FROM enriched_history WHERE user_id = (SELECT shopper_of(%(user)s)) AND position = 1"
)
LISTS = """
SELECT list, item_id, title, price, currency, reason, due_on FROM lists LEFT JOIN items USING (item_id)
WHERE user_id = %(user)s ORDER BY list, rank
"""
GROUP = "SELECT * FROM assignments WHERE user_id = %(user)s"
ITEM = """
SELECT *, (SELECT rank FROM trending WHERE product_id = items.product_id) AS rank
FROM items WHERE item_id = %(item)s
"""
ITEM_LISTS = """
SELECT list, items.item_id, title, price, currency, NULL AS reason, NULL AS due_on
FROM item_lists JOIN items ON items.item_id = related_item_id
WHERE item_lists.item_id = %(item)s ORDER BY list, rank
"""


def search(connection: Connection, text: str, user: str | None) -> dict[str, Any]:
    """`user` is the text as a stored id. With no text, there are some shoppers and items to start from."""
    starting = connection.exec_driver_sql(SHOPPERS, {"text": text}).scalars()
    exact = connection.exec_driver_sql(SHOPPER, {"user": user}).scalars()
    items = connection.exec_driver_sql(ITEMS if text else BEST_SELLERS, {"text": text}).all()
    return {"shoppers": list(dict.fromkeys([*exact, *starting])), "items": items, "most": MOST_FOUND}


def shopper(connection: Connection, user: str | None, skip: int) -> dict[str, Any] | None:
    if not (user := connection.exec_driver_sql(SHOPPER, {"user": user}).scalar()):
        return None
    timeline = read_timeline(connection, user)
    days = [stretch.first_day for stretch in timeline.stretches if not stretch.inferred]
    skip = min(skip, len(days) - 1)
    return {
        "timeline": _some_visits(timeline, len(days) - skip),
        "days": days,
        "skip": skip,
        "step": VISITS_A_PAGE,
        "assumption": assumption(timeline.share_elsewhere),
        "lists": _by_list(connection.exec_driver_sql(LISTS, {"user": user}).all()),
        "group": connection.exec_driver_sql(GROUP, {"user": user}).first(),
    }


def item(connection: Connection, item_id: str) -> dict[str, Any] | None:
    if not (found := connection.exec_driver_sql(ITEM, {"item": item_id}).first()):
        return None
    return {"item": found, "lists": _by_list(connection.exec_driver_sql(ITEM_LISTS, {"item": item_id}).all())}


def _some_visits(timeline: Timeline, through: int) -> Timeline:
    """The last of the first `through` visits, each with the gap before it."""
    days = sorted({stretch.last_day for stretch in timeline.stretches})[:through]
    shown = [
        replace(stretch, rows=stretch.rows[:MOST_ROWS], more=len(stretch.rows[MOST_ROWS:]))
        for stretch in timeline.stretches
        if stretch.last_day in days[-VISITS_A_PAGE:]
    ]
    return replace(timeline, stretches=shown, earlier_sessions=len(days[:-VISITS_A_PAGE]))


def _by_list(rows: Rows) -> dict[str, Rows]:
    lists = {name: list(theirs) for name, theirs in groupby(rows, attrgetter("list"))}
    return {name: lists[name] for name in (*BASES, *lists) if name in lists}
