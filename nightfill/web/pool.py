"""Calling the functions in sql/serve on a few connections, each in a thread."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import psycopg2
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError

from nightfill.database.cluster import Cluster
from nightfill.database.connection import driver_options
from nightfill.database.schema import SQL, run_script
from nightfill.errors import NightfillError, first_line
from nightfill.home import Home

SIZE, BATCH_CALLS = 8, 32
# The other functions may take long, and would hold up a batch.
BATCHED = {"suggestions", "list", "item_list", "shopper"}
PATIENCE_SECONDS, PERSONS_PATIENCE_SECONDS = 1.5, 10
# Or a thread would wait for hours on a server that has vanished from the network.
KEEPALIVES = {"keepalives_idle": 2, "keepalives_interval": 1, "tcp_user_timeout": 5000}
SETTINGS = (SQL / "serve_settings.sql").read_text(encoding="utf-8")
DOWN = "The database is down or does not answer in time. Try again, or run `nightfill doctor`."
UNPUBLISHED = "No night has been published to this database. Run `nightfill nightly`."
NOT_MIGRATED = (
    psycopg2.errors.InvalidSchemaName,
    psycopg2.errors.UndefinedTable,
    psycopg2.errors.UndefinedColumn,
    psycopg2.errors.UndefinedFunction,
)

log = logging.getLogger(__name__)


type Call = tuple[object, ...]


class Batch(NamedTuple):
    calls: list[Call]
    answers: asyncio.Task[Sequence[str | None]]


class Pool:
    def __init__(self, home: Home) -> None:
        self._options = KEEPALIVES | driver_options(home, read_only=True)
        self._embedded = None if home.settings.database.url else Cluster(home.root)
        self._threads = ThreadPoolExecutor(SIZE)
        self._engine = create_engine(
            "postgresql+psycopg2://",
            creator=self._connect,
            pool_size=SIZE,
            isolation_level="AUTOCOMMIT",  # statements that are sent together still share a transaction
            use_native_hstore=False,
        )
        self._gathering: dict[str, Batch] = {}
        self._troubles: set[str] = set()

    async def row(self, function: str, *arguments: object) -> dict[str, Any]:
        return dict(json.loads(await self.text(function, *arguments)))

    async def text(self, function: str, *arguments: object) -> str:
        """The JSON that a function in sql/serve gives, from one whole night.

        Calls that arrive together share a statement, since a round trip costs more than a stored list does.
        """
        batch = self._gathering.get(function)
        if batch is None or len(batch.calls) == BATCH_CALLS or function not in BATCHED:
            calls: list[Call] = []
            batch = self._gathering[function] = Batch(calls, asyncio.create_task(self._send(function, calls)))
        place = len(batch.calls)
        batch.calls.append(arguments)
        answer = (await asyncio.shield(batch.answers))[place]
        if answer is None:
            raise NightfillError(UNPUBLISHED)
        return answer

    async def _send(self, function: str, calls: list[Call]) -> Sequence[str | None]:
        self._gathering.pop(function, None)
        call = f"nightfill_api.{function}({', '.join(['%s'] * len(calls[0]))})"
        script, values = f"{SETTINGS} SELECT {', '.join([call] * len(calls))}", tuple(chain(*calls))
        return await self._answer(
            lambda connection: connection.exec_driver_sql(script, values).one(), PATIENCE_SECONDS
        )

    async def read[T](self, queries: Callable[[Connection], T | None]) -> T:
        """Several queries of one night, for a person, who is more patient than a storefront."""

        def in_one_transaction(connection: Connection) -> T | None:
            connection.execution_options(isolation_level="REPEATABLE READ")
            run_script(connection, SETTINGS)
            return queries(connection)

        return await self._answer(in_one_transaction, PERSONS_PATIENCE_SECONDS)

    async def _answer[T](self, ask: Callable[[Connection], T | None], patience: float) -> T:
        """`ask` gives None if there is no night."""
        try:
            async with asyncio.timeout(patience):
                answer = await asyncio.wrap_future(self._threads.submit(lambda: self._ask(ask)))
        except (TimeoutError, DBAPIError) as error:
            if (trouble := first_line(error)) not in self._troubles:  # once an outage, not once a request
                self._troubles.add(trouble)
                log.error("The database cannot be read: %s", trouble)
            raise NightfillError(DOWN) from None
        self._troubles.clear()
        if answer is None:
            raise NightfillError(UNPUBLISHED)
        return answer

    def close(self) -> None:
        self._engine.dispose()

    def _ask[T](self, ask: Callable[[Connection], T | None], retry: bool = True) -> T | None:
        try:
            with self._engine.connect() as connection:
                return ask(connection)
        except DBAPIError as error:
            if isinstance(error.orig, NOT_MIGRATED):
                return None
            if retry and error.connection_invalidated:  # as after a restart; the pool then opens new ones
                return self._ask(ask, retry=False)
            raise

    def _connect(self) -> Any:
        # A server that ops have stopped stays stopped, and by now its socket's path may be someone else's.
        if self._embedded and not self._embedded.is_up():
            raise NightfillError(DOWN)
        return psycopg2.connect(**self._options)
