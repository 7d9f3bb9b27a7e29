from typing import Annotated, Literal

import typer

from nightfill.cli.common import HomeOption, open_home
from nightfill.storage.address import parse_address

Format = Literal["rectools", "recbole", "personalize", "parquet"]


def export(
    format: Annotated[Format, typer.Argument(help="Whose files to write.")],
    folder: Annotated[str, typer.Argument(help="A new or empty folder, or an earlier export to replace.")],
    fills: Annotated[
        int | None,
        typer.Option(
            min=0, max=100, help="The most for a gap. Default: 5, or 1 for recbole and personalize."
        ),
    ] = None,
    scale: Annotated[float, typer.Option(help="Multiplies the fills' weights.")] = 1,
    home: HomeOption = None,
) -> None:
    """Write the enriched history as training data for another recommender."""
    opened = open_home(home)
    from nightfill.jobs.export.run import export

    export(opened, format, parse_address(folder), fills, scale)


COMMANDS = (export,)
