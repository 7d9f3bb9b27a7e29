"""Querying the database, and managing the embedded one."""

import itertools
import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from nightfill.cli.common import HomeOption, open_home, print_table, visible
from nightfill.errors import NightfillError
from nightfill.file_formats import ENDINGS, Format

if TYPE_CHECKING:
    from nightfill.database.cluster import Cluster
    from nightfill.database.reader import Column, TextRow

TERMINAL_ROWS = 1000
OutputOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", dir_okay=False, help="Write a .csv (for spreadsheets), .json or .parquet file."
    ),
]
FormatOption = Annotated[
    Format | None, typer.Option(help="Default: by the file's ending, or csv (exact values) when piped.")
]

log = logging.getLogger(__name__)


def sql(
    query: Annotated[str, typer.Argument(help="One query, or - to read it from stdin.")],
    output: OutputOption = None,
    format: FormatOption = None,
    home: HomeOption = None,
) -> None:
    """Run a read-only query: a table, or CSV when piped."""
    from nightfill.database.reader import streamed

    opened, format = open_home(home), chosen_format(format, output)
    with streamed(opened, sys.stdin.read() if query == "-" else query) as (columns, rows):
        write_rows(columns, rows, format, output)


def chosen_format(format: Format | None, output: Path | None) -> Format | None:
    """None for a table on the terminal."""
    if format == "parquet" and not output and sys.stdout.isatty():
        raise NightfillError("Parquet cannot be shown on a terminal. Add --output FILE.")
    return format or _default_format(output)


def write_rows(
    columns: list[Column], rows: Iterator[TextRow], format: Format | None, output: Path | None
) -> None:
    from nightfill.database.export import WRITERS

    if format is None:
        print_table([column.name for column in columns], itertools.islice(rows, TERMINAL_ROWS))
        if next(rows, None) is not None:
            log.warning("Only the first %d rows are shown. Pipe the output for all.", TERMINAL_ROWS)
    else:
        with _destination(output) as sink:
            WRITERS[format](columns, rows, sink)


def _default_format(output: Path | None) -> Format | None:
    if output is None:
        return None if sys.stdout.isatty() else "csv"
    if output.suffix.lower() not in ENDINGS:
        raise NightfillError(f"{output} does not end in .csv, .json or .parquet. Rename it, or add --format.")
    return ENDINGS[output.suffix.lower()]


@contextmanager
def _destination(output: Path | None) -> Iterator[IO[bytes]]:
    """By way of a draft, so that a query that fails halfway leaves the file as it was."""
    if output is None and not sys.stdout.isatty():
        yield sys.stdout.buffer
        return
    with tempfile.TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        if output is None:
            for line in draft:
                print(visible(line.decode().removesuffix("\n")))
        else:
            with output.open("wb") as file:
                shutil.copyfileobj(draft, file)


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


def url(
    analyst: Annotated[bool, typer.Option("--analyst", help="As the role that can only read.")] = False,
    home: HomeOption = None,
) -> None:
    """Print the address for psql, without any password."""
    from nightfill.database.connection import address

    opened = open_home(home)
    if opened.settings.database.url is None:
        _embedded(home).start()
    print(address(opened, analyst))


def _embedded(home: Path | None) -> Cluster:
    from nightfill.database.cluster import Cluster

    opened = open_home(home)
    if opened.settings.database.url is not None:
        raise NightfillError("This home uses the server at database.url. Unset that to use the embedded one.")
    return Cluster(opened.root)


COMMANDS = (sql,)
