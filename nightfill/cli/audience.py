from typing import Annotated

import typer

from nightfill.cli.common import HomeOption, open_home
from nightfill.cli.database import FormatOption, OutputOption, chosen_format, write_rows


def audience(
    items: Annotated[
        list[str] | None, typer.Argument(metavar="ITEM...", help="Ids of items or products.")
    ] = None,
    category: Annotated[str | None, typer.Option(help="All its items too. A * stands for any text.")] = None,
    size: Annotated[int, typer.Option(min=1, help="The most shoppers to list.")] = 1000,
    output: OutputOption = None,
    format: FormatOption = None,
    home: HomeOption = None,
) -> None:
    """List the shoppers who are likeliest to buy any of these items in the next 28 days."""
    opened, format = open_home(home), chosen_format(format, output)
    from nightfill.database.reader import Column
    from nightfill.jobs.lists.audience import audience

    found = audience(opened, items or [], category, size).to_pydict()
    rows = zip(found["user_id"], map("{:.6g}".format, found["chance"]), strict=True)
    write_rows([Column("user_id", "text"), Column("chance", "number")], rows, format, output)


COMMANDS = (audience,)
