"""Querying the database, and managing the embedded one."""

import itertools
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightfill.cli.common import HomeOption, open_home, print_table
from nightfill.errors import NightfillError

if TYPE_CHECKING:
    from nightfill.database.cluster import Cluster

TERMINAL_ROWS = 1000

log = logging.getLogger(__name__)


def sql(
    query: Annotated[str, typer.Argument(help="One query, or - to read it from stdin.")],
    home: HomeOption = None,
) -> None:
    """Run a read-only query: a table, or CSV when piped."""
    from nightfill.database.reader import streamed

    with streamed(open_home(home), sys.stdin.read() if query == "-" else query) as (columns, rows):
        if sys.stdout.isatty():
            print_table(columns, itertools.islice(rows, TERMINAL_ROWS))
            if next(rows, None) is not None:
                log.warning("Only the first %d rows are shown. Pipe the output for all.", TERMINAL_ROWS)
        else:
            sys.stdout.buffer.writelines(map(_csv_line, itertools.chain([columns], rows)))


def start(home: HomeOption = None) -> None:
    """Start the embedded Postgres and print its address."""
    cluster = _embedded(home)
    cluster.start()
    print(cluster.url())


def stop(home: HomeOption = None) -> None:
    """Stop the embedded Postgres."""
    from nightfill.database.cluster import Cluster

    # Also with database.url set: the embedded server may be up from before.
    print("Stopped." if Cluster(open_home(home).root).stop() else "The embedded Postgres is not running.")


def url(home: HomeOption = None) -> None:
    """Print the address for psql, without any password."""
    from nightfill.database.connection import address

    opened = open_home(home)
    if opened.settings.database.url is None:
        _embedded(home).start()
    print(address(opened))


def _embedded(home: Path | None) -> "Cluster":
    from nightfill.database.cluster import Cluster

    opened = open_home(home)
    if opened.settings.database.url is not None:
        raise NightfillError("This home uses the server at database.url. Unset that to use the embedded one.")
    return Cluster(opened.root)


def _csv_line(values: Sequence[str | None]) -> bytes:
    """As Postgres writes CSV. Python's csv module would not tell NULL from empty text."""
    return (",".join(map(_csv_field, values)) + "\n").encode()


def _csv_field(value: str | None) -> str:
    if value is None:
        return ""
    if value in {"", "\\."} or "," in value or '"' in value or "\n" in value or "\r" in value:
        return '"' + value.replace('"', '""') + '"'
    return value


COMMANDS = (sql,)
