"""Making a home."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nightfill.cli.common import HomeOption, visible
from nightfill.cli.validate import print_settings, show_reading
from nightfill.errors import NightfillError

PresetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The files' layout. Default: native.")]
ZoneOption = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The shop's time zone. Default: the preset's, else UTC.")
]


def init(
    preset: PresetOption = None,
    timezone: ZoneOption = None,
    example: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FILE", help="A log, from which to work out the preset and the columns."
        ),
    ] = None,
    date_order: Annotated[
        str | None,
        typer.Option(metavar="ORDER", help="day-first or month-first, for dates such as 01/02/2025."),
    ] = None,
    home: HomeOption = None,
) -> None:
    """Create a home with a commented nightfill.toml."""
    from nightfill.home import locate
    from nightfill.setup import create_home

    source = {name: value for name, value in {"preset": preset, "date_order": date_order}.items() if value}
    if example:
        source = _settings_for(example, source, timezone)
    made = create_home(locate(home), source.pop("preset", None), timezone, source)
    print(visible(f"The home {made.root} is ready. Put logs in {made.inbox}, then run `nightfill nightly`."))


def _settings_for(example: Path, chosen: dict[str, Any], timezone: str | None) -> dict[str, Any]:
    from nightfill.jobs.intake.validate import propose
    from nightfill.layouts.advice import toml_lines
    from nightfill.layouts.log_rows import AMBIGUOUS_DATE
    from nightfill.settings import validate_settings

    validate_settings({"shop": {"timezone": timezone or "UTC"}, "input": {"sources": [chosen]}})
    source, result = propose(example, chosen, timezone)
    show_reading(result)
    if source and not result.reader.error:
        print_settings("\n".join(["# The settings for files like it:", *toml_lines(source)]))
    if AMBIGUOUS_DATE in result.reader.rejected and result.reader.error:
        raise NightfillError(
            f"The dates in {example} could be day-first or month-first. "
            "Run the command again with --date-order day-first or --date-order month-first."
        )
    if result.reader.error:
        raise NightfillError(
            f"{example} would not load, so no home was made; without --from, one is. {result.reader.error}"
        )
    return source


COMMANDS = (init,)
