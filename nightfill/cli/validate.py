"""Showing how a file would be read."""

import logging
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
    reader = result.reader
    if result.rows is not None:
        _show(result)
    advice = f" The preset {result.better_preset} fits it better." if result.better_preset else ""
    if reader.error:
        raise NightfillError(f"{visible(file)} would not load. {reader.error}{advice}")
    for warning in reader.warnings():
        log.warning("%s", warning)
    print(f"The {'file' if reader.complete else 'part that was read'} would load.{advice}")


def _show(result: "Validation") -> None:
    import pyarrow.compute as pc

    from nightfill.layouts.columns import as_spelled

    reader, zone = result.reader, ZoneInfo(result.reader.options.timezone)
    roles = reader.layout.paths().items()
    found = [(role, ", ".join(as_spelled(paths, reader.names)) or "(none)") for role, paths in roles]
    print_table(["role", "column"], found)
    scope = "" if reader.complete else f"The first {reader.records:,} records only"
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
    if reader.has_emails:
        print("Emails are shown as stand-ins. `nightfill ids` gives the ids that the tables will have.")
    if examples := list(reader.examples.values()):
        print_table(list(examples[0]), [[*row.values()] for row in examples], "Sample rejects")


def _counts(result: "Validation") -> Iterator[tuple[str, str]]:
    reader = result.reader
    yield "read", f"{reader.rows_read:,}"
    yield "kept", f"{result.distinct:,}"
    yield "duplicate", f"{reader.good - result.distinct:,}"
    for outcome, reasons in (("filtered", reader.filtered), ("rejected", reader.rejected)):
        yield outcome, f"{reasons.total():,}"
        yield from ((f"  {reason}", f"{count:,}") for reason, count in reasons.most_common())


COMMANDS = (validate,)
