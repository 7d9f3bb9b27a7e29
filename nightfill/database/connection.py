"""Reaching the home's database: the one at database.url, else the embedded one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg2
from sqlalchemy import URL, Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from nightfill.database.cluster import OWNER, READER, Cluster
from nightfill.errors import NightfillError, first_line
from nightfill.home import Home

CONNECT_TIMEOUT_SECONDS = 10


def address(home: Home) -> str:
    """What to give psql. It never holds a password."""
    if home.settings.database.url is None:
        return Cluster(home.root).url()
    url = _url(home, OWNER).difference_update_query(["password", "sslpassword"])
    return URL.create(
        "postgresql", url.username, None, url.host, url.port, url.database, url.query
    ).render_as_string()


@contextmanager
def connect(home: Home, read_only: bool = False) -> Iterator[Connection]:
    """A connection that rolls back whatever is not committed. Starts the embedded server if need be."""
    if home.settings.database.url is None:
        Cluster(home.root).start()
    url = _url(home, READER if read_only else OWNER)
    timeout = url.query.get("connect_timeout", CONNECT_TIMEOUT_SECONDS)
    options = {
        "connect_timeout": timeout,
        "client_encoding": "utf8",
        "fallback_application_name": "nightfill",
    }
    engine = create_engine(url, poolclass=NullPool, connect_args=options, use_native_hstore=False)
    try:
        connection = engine.connect()
    except DBAPIError as error:
        raise NightfillError(
            f"Cannot reach {address(home)}: {first_line(error.orig or error)}. "
            "Check that the server is up and that database.url is right."
        ) from None
    try:
        with connection:
            yield connection.execution_options(postgresql_readonly=read_only)
    except DBAPIError as error:
        raise _refusal(error.orig) from None
    except psycopg2.Error as error:
        raise _refusal(error) from None


def _url(home: Home, embedded_role: str) -> URL:
    outside = home.settings.database.url
    try:
        url = make_url(outside.get_secret_value() if outside else Cluster(home.root).url(embedded_role))
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password leaves the rest of it in the host, which errors would show.
    if url is None or url.get_backend_name() not in {"postgresql", "postgres"} or "@" in (url.host or ""):
        raise NightfillError(
            "The setting database.url is not a Postgres address. Write it as "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded."
        )
    return url.set(drivername="postgresql+psycopg2")


def _refusal(error: Any) -> NightfillError:
    cause = error.diag.message_primary or first_line(error)
    hint = error.diag.message_hint or ""
    if isinstance(error, psycopg2.errors.UndefinedTable):
        hint = "Check the name. The views appear once a night is published: `nightfill nightly`."
    elif isinstance(error, psycopg2.errors.InvalidCursorDefinition | psycopg2.errors.ReadOnlySqlTransaction):
        hint = 'Give one query that only reads, or use psql "$(nightfill db url)".'
    return NightfillError(f"Postgres says: {cause.rstrip('.')}. {hint}".strip())
