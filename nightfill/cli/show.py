"""One shopper's timeline and list."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightfill.cli.common import HomeOption, open_home, print_table
from nightfill.errors import NightfillError

if TYPE_CHECKING:
    from sqlalchemy import Connection

HISTORY = """
SELECT history.*, title FROM enriched_history AS history LEFT JOIN items USING (item_id)
WHERE user_id = %(user)s ORDER BY position
"""
LIST = """
SELECT rank, item_id, title, source, reason FROM recommendations LEFT JOIN items USING (item_id)
WHERE user_id = %(user)s ORDER BY rank
"""
BRIEF_BLOCKS, BRIEF_ROWS = 7, 3  # sessions and gaps shown, and rows of each


def show(
    user: Annotated[str, typer.Argument(help="A user_id or an email.")], home: HomeOption = None
) -> None:
    """Show a shopper's timeline, fills and recommendations."""
    from nightfill.database.reader import reading
    from nightfill.storage.pseudonyms import resolve_user

    opened = open_home(home)
    with reading(opened) as connection:
        print_shopper(connection, resolve_user(opened, user))


def print_shopper(connection: "Connection", user: str, brief: bool = False) -> None:
    history = connection.exec_driver_sql(HISTORY, {"user": user}).all()
    if not history:
        raise NightfillError(f"No shopper {user!r} is published. The view `sessions` has the ids.")
    print_table(
        ["#", "origin", "when", "what", "item", "title"],
        _timeline(history, brief),
        f"History of shopper {user} (inferred rows are guesses at purchases made elsewhere)",
    )
    print_table(
        ["rank", "item", "title", "source", "reason"],
        connection.exec_driver_sql(LIST, {"user": user}),
        f"Recommendations for shopper {user}",
    )


def _timeline(history: Sequence[Any], brief: bool) -> Iterator[Sequence[object]]:
    blocks = [list(rows) for _, rows in itertools.groupby(history, lambda row: (row.day, row.gap_start))]
    if brief and len(blocks) > BRIEF_BLOCKS:
        blocks = blocks[-BRIEF_BLOCKS:]
        yield ["", "", f"({blocks[0][0].position - 1} earlier)"]
    for block in blocks:
        hidden = len(block) - (BRIEF_ROWS - 1) if brief and len(block) > BRIEF_ROWS else 0
        yield from map(_line, block[: len(block) - hidden])
        if hidden:
            yield ["", "", f"({hidden} more)"]


def _line(row: Any) -> Sequence[object]:
    if row.origin == "observed":
        return [
            row.position,
            "observed",
            f"{row.occurred_at:%Y-%m-%d %H:%M}",
            row.event,
            row.item_id,
            row.title,
        ]
    chance = "" if row.confidence is None else f"{row.confidence:.1%} chance"
    return [row.position, "INFERRED", "   ~ between ~", chance, row.item_id, row.title]


COMMANDS = (show,)
