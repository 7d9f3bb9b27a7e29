"""The commands about delivered files."""

import csv
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from nightfill.cli.common import HomeOption, open_home, print_table, visible
from nightfill.errors import NightfillError

if TYPE_CHECKING:
    from nightfill.jobs.intake.validate import Validation

SAMPLE_ROWS = 5

log = logging.getLogger(__name__)


def validate(
    file: Annotated[Path, typer.Argument(help="A log, or a file in the home's catalog folder.")],
    preset: Annotated[
        str | None, typer.Option(help="Read it with this preset, not as the home would.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Show how a file would be read, without loading it."""
    from nightfill.home import SETTINGS_FILE, locate
    from nightfill.jobs.intake import validate as job

    has_home = locate(home) != Path.cwd() or Path(SETTINGS_FILE).exists()
    result = job.validate(open_home(home) if has_home else None, file, preset)
    reading = result.reading
    if result.rows is not None:
        _show(result)
    advice = f" The preset {result.better_preset} fits it better." if result.better_preset else ""
    if reading.error:
        raise NightfillError(f"{visible(file)} would not load. {reading.error}{advice}")
    for warning in reading.warnings():
        log.warning("%s", warning)
    print(f"The {'file' if reading.complete else 'part that was read'} would load.{advice}")


def retract(
    file: Annotated[
        Path, typer.Argument(help="The delivered file, which need not be there any more, or its file_id.")
    ],
    home: HomeOption = None,
) -> None:
    """Undo a wrong delivery: remove the events that only it brought."""
    from nightfill.jobs.upkeep import retract as job

    removed = job.retract(open_home(home), file)
    print(
        f"Retracted {visible(file)}: {removed:,} events removed. The next `nightfill nightly` publishes this."
    )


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


def _show(result: "Validation") -> None:
    import pyarrow.compute as pc

    from nightfill.layouts.names import as_spelled

    reading, zone = result.reading, ZoneInfo(result.reading.context.timezone)
    roles = reading.layout.paths().items()
    found = [(role, ", ".join(as_spelled(paths, reading.names)) or "(none)") for role, paths in roles]
    print_table(["role", "column"], found)
    scope = "" if reading.complete else f"The first {reading.records:,} records only"
    print_table(["", "rows"], _counts(result), scope)
    if rows := result.rows:
        if "day" in rows.column_names:
            first, last = pc.min_max(rows["occurred_at"]).as_py().values()
            print(f"From {first.astimezone(zone)} to {last.astimezone(zone)} ({zone})\n")
        names = ("user_id", "item_id", "event", "day", "order_id", "title", "category", "available")
        shown = [name for name in names if name in rows.column_names and rows[name].null_count < len(rows)]
        print_table(
            shown, [[*row.values()] for row in rows.select(shown)[:SAMPLE_ROWS].to_pylist()], "First rows"
        )
    if reading.has_emails:
        print("Emails are shown as stand-ins. `nightfill ids` gives the ids that the tables will have.")
    if examples := list(reading.examples.values()):
        print_table(list(examples[0]), [[*row.values()] for row in examples], "Sample rejects")


def _counts(result: "Validation") -> Iterator[tuple[str, str]]:
    reading = result.reading
    yield "read", f"{reading.rows_read:,}"
    yield "kept", f"{result.distinct:,}"
    yield "duplicate", f"{reading.good - result.distinct:,}"
    for outcome, reasons in (("filtered", reading.filtered), ("rejected", reading.rejected)):
        yield outcome, f"{reasons.total():,}"
        yield from ((f"  {reason}", f"{count:,}") for reason, count in reasons.most_common())


COMMANDS = (validate, retract, ids)
