"""The commands about delivered files."""

import csv
import sys
from typing import Annotated

import typer

from nightfill.cli.common import HomeOption, open_home, visible
from nightfill.errors import NightfillError


def retract(
    file: Annotated[
        str, typer.Argument(help="The delivered file, which need not be there any more, or its file_id.")
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Load a retracted delivery again.")] = False,
    home: HomeOption = None,
) -> None:
    """Take back a wrong delivery: remove the events that only it brought."""
    from nightfill.jobs.upkeep import retract as job
    from nightfill.storage.address import parse_address

    address = parse_address(file)
    if undo:
        kept = job.undo_retraction(open_home(home), address).kept
        outcome = f"Loaded {visible(file)} again: {kept:,} events kept"
    else:
        outcome = f"Retracted {visible(file)}: {job.retract(open_home(home), address):,} events removed"
    print(f"{outcome}. The next `nightfill nightly` publishes this.")


def ids(
    emails: Annotated[list[str] | None, typer.Argument(help="Default: one a line on standard input.")] = None,
    home: HomeOption = None,
) -> None:
    """Map emails to the user ids in the tables, as CSV."""
    from nightfill.storage.pseudonyms import resolve_users

    given = emails or piped_lines("emails")
    resolved = resolve_users(open_home(home), given)
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [("email", "user_id"), *zip(given, resolved, strict=True)]
    )


def piped_lines(what: str) -> list[str]:
    if sys.stdin.isatty():
        raise NightfillError(f"No {what} were given. Pass them as arguments, or pipe in one a line.")
    return [line.strip() for line in sys.stdin.buffer.read().decode("utf-8-sig").splitlines() if line.strip()]


COMMANDS = (retract, ids)
