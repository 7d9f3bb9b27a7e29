"""Options and output that the commands share."""

import logging
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from nightfill.home import Home

# Control characters in a shop's data must not reach a terminal as commands.
_VISIBLE = {code: repr(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0))}
PIPED_WIDTH = 160


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a day. Write it as 2025-01-31.") from None


HomeOption = Annotated[
    str | None,
    typer.Option(
        "--home",
        metavar="FOLDER",
        help="The home, on a disk or in a bucket. Default: NIGHTFILL_HOME, else this folder.",
    ),
]
DayOption = Annotated[
    date | None,
    typer.Option("--day", parser=parse_day, metavar="YYYY-MM-DD", help="A shop day. Default: yesterday."),
]


def open_home(folder: str | None) -> Home:
    from nightfill.home import Home

    return Home.open(folder)


def visible(value: object) -> str:
    return "" if value is None else str(value).translate(_VISIBLE)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print values as they are: never as markup, and folded rather than cut short."""
    headers = (Column(Text(visible(name)), overflow="fold") for name in columns)
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(visible(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    if title:
        console.print(Text(visible(title), "bold"), soft_wrap=True)
    console.print(table, "")


class _LogLines(logging.Handler):
    """Writes to whatever stderr is now, so that a line lands above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print(visible(record.getMessage()), file=sys.stderr)


@cache
def show_log() -> None:
    # Libraries stay quiet: on Ctrl-C, py4j would log tracebacks.
    logging.getLogger().addHandler(logging.NullHandler())
    log = logging.getLogger("nightfill")
    log.addHandler(_LogLines())
    log.setLevel(logging.INFO)
    log.propagate = False
