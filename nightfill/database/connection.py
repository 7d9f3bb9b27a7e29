"""Reaching the home's database: the one at database.url, else the embedded one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg2
from sqlalchemy import URL, Connection, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from nightfill.database.cluster import ANALYST, DATABASE, OWNER, Cluster
from nightfill.errors import NightfillError, first_line
from nightfill.home import Home

CONNECT_TIMEOUT_SECONDS = 10
NAME_BYTES = 63
# An unescaped @ in a password would leave the rest of it in the host or the path, which errors show.
SPLIT_PASSWORD = re.compile(r"://[^:/]*:([^@]*@.*@|[^@]*password=[^@]*@)", re.DOTALL)
# A superuser keeps the right to read everything, such as the shop's own tables, and gives up the rest.
DROP_RIGHTS = """
SELECT set_config('role', rolname, true) FROM pg_roles
WHERE rolname = CASE current_setting('is_superuser') WHEN 'on' THEN 'pg_read_all_data' ELSE %s END
    AND pg_has_role(oid, 'USAGE')
"""


def analyst_role(database: str) -> str:
    """Roles span a server, so each database has its own: two shops on one must not see each other."""
    name = ANALYST if database == DATABASE else f"{ANALYST}_{database}"
    return name.encode()[:NAME_BYTES].decode(errors="ignore")


def address(home: Home, analyst: bool = False) -> str:
    """What to give psql, as the owner or as the read-only role. It never holds a password."""
    if home.settings.database.url is None:
        return Cluster(home.root).url(ANALYST if analyst else OWNER)
    url = _url(home, OWNER).difference_update_query(["password", "sslpassword"])
    user, database = url.username, url.database
    if analyst:
        url = url.difference_update_query(["user", "dbname"])
        with connect(home) as connection:
            database = connection.exec_driver_sql("SELECT current_database()").scalar_one()
        user = analyst_role(database)
    return URL.create("postgresql", user, None, url.host, url.port, database, url.query).render_as_string()


def driver_options(home: Home, read_only: bool) -> dict[str, Any]:
    """The arguments of psycopg2.connect."""
    url = _url(home, ANALYST if read_only else OWNER)
    defaults = {"connect_timeout": CONNECT_TIMEOUT_SECONDS, "fallback_application_name": "nightfill"}
    _, given = url.get_dialect()().create_connect_args(url)
    return defaults | dict(given) | {"client_encoding": "utf8"}


@contextmanager
def connect(home: Home, read_only: bool = False) -> Iterator[Connection]:
    """A connection that rolls back whatever is not committed. Starts the embedded server if need be."""
    if home.settings.database.url is None:
        Cluster(home.root).start()
    options = driver_options(home, read_only)
    engine = create_engine(
        "postgresql+psycopg2://", poolclass=NullPool, connect_args=options, use_native_hstore=False
    )
    try:
        connection = engine.connect()
    except DBAPIError as error:
        raise NightfillError(
            f"Cannot reach {address(home)}: {first_line(error.orig or error)}. "
            "Check that the server is up and that database.url is right."
        ) from None
    if read_only:
        event.listen(connection, "begin", _drop_rights)
    try:
        with connection:
            yield connection.execution_options(postgresql_readonly=read_only)
    except DBAPIError as error:
        raise _refusal(error.orig) from None
    except psycopg2.Error as error:
        raise _refusal(error) from None


def _drop_rights(connection: Connection) -> None:
    """For each transaction, not the session, which a connection pooler would pass on to a writer."""
    driver: Any = connection.connection.dbapi_connection
    cursor = driver.cursor()
    cursor.execute("SELECT current_database()")  # a pooler may know it by another name
    cursor.execute(DROP_RIGHTS, [analyst_role(cursor.fetchone()[0])])


def _url(home: Home, embedded_role: str) -> URL:
    outside = home.settings.database.url
    text = outside.get_secret_value() if outside else Cluster(home.root).url(embedded_role)
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in {"postgresql", "postgres"} or SPLIT_PASSWORD.search(text):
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
    elif type(error) in {psycopg2.InterfaceError, psycopg2.OperationalError, psycopg2.errors.AdminShutdown}:
        hint = "The connection was lost. Run the command again once the server is up."
    return NightfillError(f"Postgres says: {cause.rstrip('.')}. {hint}".strip())
