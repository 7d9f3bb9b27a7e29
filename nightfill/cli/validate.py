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
SHOWN = (
    *("user_id", "anonymous_id", "item_id", "product_id", "event", "day", "order_id"),
    *("quantity", "price", "currency", "title", "category", "available"),
)

log = logging.getLogger(__name__)


def validate(
    file: Annotated[str, typer.Argument(help="A log, or a file in the home's catalog folder.")],
    preset: Annotated[
        str | None, typer.Option(help="Read it with this preset, not as the home would.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Show how a file would be read, without loading it."""
    from nightfill.home import SETTINGS_FILE, locate
    from nightfill.jobs.intake import validate as job
    from nightfill.jobs.intake.facts import recorded_facts
    from nightfill.storage.address import parse_address

    has_home = locate(home) != Path.cwd() or Path(SETTINGS_FILE).exists()
    opened = open_home(home) if has_home else None
    result = job.validate(
        opened, parse_address(file), preset, recorded_facts(opened.lake.snapshot()) if opened else None
    )
    reader = result.reader
    show_reading(result)
    advice = f" The preset {result.better_preset} fits it better." if result.better_preset else ""
    if reader.error:
        if block := job.settings_to_paste(opened, result):
            print_settings(block)
        raise NightfillError(f"{visible(file)} would not load. {reader.error}{advice}")
    print(f"The {'file' if reader.complete else 'part that was read'} would load.{advice}")


def show_reading(result: Validation) -> None:
    if result.rows is not None:
        _show_tables(result)
    if not result.reader.error:
        for warning in result.warnings():
            log.warning("%s", warning)


def print_settings(block: str) -> None:
    print(*map(visible, block.split("\n")), sep="\n", end="\n\n")


def _show_tables(result: Validation) -> None:
    import pyarrow.compute as pc

    from nightfill.layouts.columns import as_spelled
    from nightfill.layouts.layout import BASIC_ROLES

    reader, zone = result.reader, ZoneInfo(result.reader.options.timezone)
    roles = {role: as_spelled(paths, reader.names) for role, paths in reader.layout.paths().items()}
    found = [
        (role, ", ".join(names) or "(none)")
        for role, names in roles.items()
        if role != "possible event" and (names or role in BASIC_ROLES)
    ]
    print_table(["role", "column"], found)
    scope = "" if reader.complete else f"The first {reader.records:,} records only"
    print_table(["", "rows"], _counts(result), scope)
    if rows := result.rows:
        if "day" in rows.column_names:
            first, last = pc.min_max(rows["occurred_at"]).as_py().values()
            print(f"From {first.astimezone(zone)} to {last.astimezone(zone)} ({zone})\n")
        shown = [name for name in SHOWN if name in rows.column_names and rows[name].null_count < len(rows)]
        print_table(
            shown, [[*row.values()] for row in rows.select(shown)[:SAMPLE_ROWS].to_pylist()], "First rows"
        )
    for separator, order in reader.facts.date_orders.items():
        print(f"Dates with {separator!r} are read {order}.")
    if reader.facts.zero_is_guest is not None:
        print(f"The user id 0 is read as {'a guest' if reader.facts.zero_is_guest else 'a shopper'}.")
    if reader.has_emails:
        print("Emails are shown as stand-ins. `nightfill ids` gives the ids that the tables will have.")
    if examples := list(reader.examples.values()):
        print_table(list(examples[0]), [[*row.values()] for row in examples], "Sample rejects")


def _counts(result: Validation) -> Iterator[tuple[str, str]]:
    reader = result.reader
    yield "read", f"{reader.rows_read:,}"
    yield "kept", f"{result.distinct:,}"
    yield "duplicate", f"{reader.good - result.distinct:,}"
    for outcome, reasons in (("filtered", reader.filtered), ("rejected", reader.rejected)):
        yield outcome, f"{reasons.total():,}"
        yield from ((f"  {reason}", f"{count:,}") for reason, count in reasons.most_common())


COMMANDS = (validate,)
