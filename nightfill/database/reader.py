"""Reading the published views."""

import itertools
import select
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from psycopg2 import extensions
from sqlalchemy import Connection, text

from nightfill.database.connection import connect
from nightfill.database.schema import run_script
from nightfill.errors import NightfillError
from nightfill.home import Home

FETCH = "FETCH 10000 FROM result"
# Postgres opens a cursor only on a single statement that returns rows, so the query cannot
# leave the read-only transaction by way of SET or COMMIT, nor be a COPY.
OPEN_CURSOR = """
DO $$ DECLARE result refcursor := 'result';
BEGIN OPEN result NO SCROLL FOR EXECUTE current_setting('nightfill.query'); END $$
"""

Type = Literal["boolean", "integer", "number", "date", "timestamp", "instant", "json", "text"]
TextRow = tuple[str | None, ...]  # each value as Postgres writes it
# By the oids of pg_type. Any other type counts as text.
TYPES: dict[int, Type] = {
    16: "boolean",
    **dict.fromkeys((20, 21, 23), "integer"),
    **dict.fromkeys((700, 701, 1700), "number"),
    1082: "date",
    1114: "timestamp",
    1184: "instant",
    **dict.fromkeys((114, 3802), "json"),
}


class Column(NamedTuple):
    name: str
    type: Type


@contextmanager
def reading(home: Home) -> Iterator[Connection]:
    """A read-only transaction that sees one night throughout, with times in the shop's zone."""
    with connect(home, read_only=True) as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        run_script(
            connection, "SET LOCAL search_path = nightfill, public; SET LOCAL cursor_tuple_fraction = 1"
        )
        _set(connection, "timezone", home.settings.shop.timezone)
        yield connection


@contextmanager
def streamed(
    home: Home, query: str, values: Mapping[str, object] | None = None
) -> Iterator[tuple[list[Column], Iterator[TextRow]]]:
    """The columns and rows of a user's query. `values` fill its %(name)s placeholders."""
    with reading(home) as connection, _interruptible(connection):
        cursor: Any = connection.connection.cursor()
        _set(connection, "nightfill.query", cursor.mogrify(query, values).decode())
        run_script(connection, OPEN_CURSOR)
        as_text = extensions.new_type(tuple(extensions.string_types), "AS_TEXT", lambda value, _: value)
        extensions.register_type(as_text, cursor)

        def fetch() -> Any:
            cursor.execute(FETCH)
            return cursor.fetchall()

        first = fetch()
        rest = itertools.chain.from_iterable(iter(fetch, []))
        columns = [Column(column.name, TYPES.get(column.type_code, "text")) for column in cursor.description]
        yield columns, itertools.chain(first, rest)


def distinct_names(columns: Sequence[Column]) -> list[str]:
    """For formats that look columns up by name, and so would lose one of a pair."""
    names = [column.name for column in columns]
    for name in names:
        if names.count(name) > 1:
            raise NightfillError(f"The query has two columns named {name}. Rename one with AS.")
    return names


def _set(connection: Connection, name: str, value: str) -> None:
    connection.execute(text("SELECT set_config(:name, :value, true)"), {"name": name, "value": value})


@contextmanager
def _interruptible(connection: Connection) -> Iterator[None]:
    """Let Ctrl-C cancel a long query, which it otherwise has to sit out."""
    extensions.set_wait_callback(_wait)
    try:
        yield
    except KeyboardInterrupt:
        connection.invalidate()  # the driver has closed it, so there is nothing to roll back
        raise
    finally:
        extensions.set_wait_callback(None)


def _wait(driver: Any) -> None:
    try:
        while (state := driver.poll()) != extensions.POLL_OK:
            select.select([driver], [driver] if state == extensions.POLL_WRITE else [], [])
    except KeyboardInterrupt:
        driver.cancel()
        raise
