"""One shopper's timeline and list."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from nightfill.cli.common import HomeOption, open_home, print_table, visible

if TYPE_CHECKING:
    from nightfill.database.timeline import Timeline


def show(
    user: Annotated[str, typer.Argument(help="A user_id, a guest id or an email.")],
    brief: Annotated[bool, typer.Option("--brief", help="Only a few events of the last sessions.")] = False,
    home: HomeOption = None,
) -> None:
    """Show a shopper's timeline, fills and recommendations."""
    from nightfill.database.reader import reading
    from nightfill.database.timeline import read_timeline
    from nightfill.storage.pseudonyms import resolve_user

    opened = open_home(home)
    with reading(opened) as connection:
        timeline = read_timeline(connection, resolve_user(opened, user), brief)
    print_timeline(timeline)


def print_timeline(timeline: Timeline) -> None:
    from nightfill.database.timeline import assumption

    # Plain lines, since laying out a table of thousands of events would take seconds.
    typer.secho(visible(f"History of shopper {timeline.user_id}"), bold=True)
    for line, inferred in _lines(timeline):
        typer.secho(visible(line.rstrip()), fg="yellow" if inferred else None)
    if any(stretch.inferred for stretch in timeline.stretches):
        print(f"\nINFERRED items are guesses. {assumption(timeline.share_elsewhere)}")
    print()
    print_table(
        ["rank", "item", "title", "source", "reason"],
        timeline.recommendations,
        f"Recommendations for shopper {timeline.user_id}",
    )


def _lines(timeline: Timeline) -> Iterator[tuple[str, bool]]:
    width = max(len(row.item_id) for stretch in timeline.stretches for row in stretch.rows)
    if timeline.earlier_sessions:
        yield f"(earlier sessions: {timeline.earlier_sessions})", False
    for stretch in timeline.stretches:
        if stretch.inferred:
            yield f"  ~ INFERRED between {stretch.first_day} and {stretch.last_day}", True
        else:
            yield f"{stretch.first_day} observed", False
        for row in stretch.rows:
            item = f"{row.item_id:<{width}}  {row.title or ''}"
            if stretch.inferred:
                chance = "" if row.chance is None else f"{row.chance:.1%} chance"
                yield f"  ~ {chance:<14}  {item} ({timeline.note(row.item_id)})", True
            else:
                yield f"    {row.occurred_at:%H:%M} {row.event:<8}  {item}", False
        if stretch.more:
            yield f"    ({stretch.more} more)", stretch.inferred


COMMANDS = (show,)
