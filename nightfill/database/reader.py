"""Reading the published views."""

import itertools
import select
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psycopg2 import extensions
from sqlalchemy import Connection, text

from nightfill.database.connection import connect
from nightfill.database.schema import run_script
from nightfill.home import Home

FETCH = "FETCH 10000 FROM result"
# Postgres opens a cursor only on a single statement that returns rows, so the query cannot
# leave the read-only transaction by way of SET or COMMIT, nor be a COPY.
OPEN_CURSOR = """
DO $$ DECLARE result refcursor := 'result';
BEGIN OPEN result NO SCROLL FOR EXECUTE current_setting('nightfill.query'); END $$
"""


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
def streamed(home: Home, query: str) -> Iterator[tuple[list[str], Iterator[tuple[str | None, ...]]]]:
    """The columns and rows of a user's query, with each value as Postgres writes it."""
    with reading(home) as connection, _interruptible(connection):
        _set(connection, "nightfill.query", query)
        run_script(connection, OPEN_CURSOR)
        cursor: Any = connection.connection.cursor()
        as_text = extensions.new_type(tuple(extensions.string_types), "AS_TEXT", lambda value, _: value)
        extensions.register_type(as_text, cursor)

        def fetch() -> Any:
            cursor.execute(FETCH)
            return cursor.fetchall()

        first = fetch()
        rest = itertools.chain.from_iterable(iter(fetch, []))
        yield [column.name for column in cursor.description], itertools.chain(first, rest)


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
