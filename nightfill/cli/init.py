"""Making a home."""

from typing import Annotated

import typer

from nightfill.cli.common import HomeOption, visible

PresetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The files' layout. Default: native.")]
ZoneOption = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The shop's time zone. Default: the preset's, else UTC.")
]


def init(preset: PresetOption = None, timezone: ZoneOption = None, home: HomeOption = None) -> None:
    """Create a home with a commented nightfill.toml."""
    from nightfill.home import locate
    from nightfill.setup import create_home

    made = create_home(locate(home), preset, timezone)
    print(visible(f"The home {made.root} is ready. Put logs in {made.inbox}, then run `nightfill nightly`."))


COMMANDS = (init,)
