"""A few connections that the event loop waits on itself, since threads would double a request's cost."""

import asyncio
import json
import logging
from typing import Any

import psycopg2
from psycopg2.extensions import POLL_OK, POLL_WRITE

from nightfill.database.cluster import Cluster
from nightfill.database.connection import driver_options
from nightfill.database.schema import SQL
from nightfill.errors import NightfillError, first_line
from nightfill.home import Home

SIZE = 8
PATIENCE_SECONDS = 1.5
DOWN = "The database is down or does not answer in time. Try again, or run `nightfill doctor`."
UNPUBLISHED = "No night has been published to this database. Run `nightfill nightly`."

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, home: Home) -> None:
        self._options = driver_options(home, read_only=True)
        self._embedded = None if home.settings.database.url else Cluster(home.root)
        self._idle: list[Any] = []
        self._turns = asyncio.Semaphore(SIZE)
        self._troubles: set[str] = set()

    async def row(self, statement: str, *values: object) -> dict[str, Any]:
        return dict(json.loads(await self.text(statement, *values)))

    async def text(self, statement: str, *values: object) -> str:
        """The answer of a statement in sql/serve/session.sql."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), self._turns:
                rows = await self._ask(statement, values)
        except psycopg2.errors.UndefinedTable:
            raise NightfillError(UNPUBLISHED) from None
        except (TimeoutError, psycopg2.Error) as error:
            if (trouble := first_line(error)) not in self._troubles:  # once an outage, not once a request
                self._troubles.add(trouble)
                log.error("The database cannot be read: %s", trouble)
            raise NightfillError(DOWN) from None
        self._troubles.clear()
        if not rows:
            raise NightfillError(UNPUBLISHED)
        return rows[0][0]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _ask(self, statement: str, values: tuple[object, ...]) -> list[tuple[str]]:
        if self._idle:
            try:
                return await self._ask_on(self._idle.pop(), statement, values)
            except psycopg2.Error:  # as after a restart, which has ended the other idle ones too
                self.close()
        connection = await asyncio.to_thread(self._connect)  # it looks the host's name up
        await _run(connection, (SQL / "serve/session.sql").read_text(encoding="utf-8"))
        return await self._ask_on(connection, statement, values)

    async def _ask_on(self, connection: Any, statement: str, values: tuple[object, ...]) -> list[tuple[str]]:
        arguments = f"({', '.join(['%s'] * len(values))})" if values else ""
        cursor = await _run(connection, f"EXECUTE {statement} {arguments}", values)
        rows: list[tuple[str]] = cursor.fetchall()
        self._idle.append(connection)
        return rows

    def _connect(self) -> Any:
        # A server that ops have stopped stays stopped, and by now its socket's path may be someone else's.
        if self._embedded and not self._embedded.is_up():
            raise NightfillError(DOWN)
        return psycopg2.connect(**self._options, async_=True)


async def _run(connection: Any, query: str, values: tuple[object, ...] = ()) -> Any:
    try:
        await _until_ready(connection)  # a new one is still connecting
        cursor = connection.cursor()
        cursor.execute(query, values)
        await _until_ready(connection)
    except BaseException:
        connection.close()
        raise
    return cursor


async def _until_ready(connection: Any) -> None:
    loop = asyncio.get_running_loop()
    while (state := connection.poll()) != POLL_OK:
        ready, socket = asyncio.Event(), connection.fileno()
        watch, unwatch = (
            (loop.add_writer, loop.remove_writer)
            if state == POLL_WRITE
            else (loop.add_reader, loop.remove_reader)
        )
        watch(socket, ready.set)
        try:
            await ready.wait()
        finally:
            unwatch(socket)
