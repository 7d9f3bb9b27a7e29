"""Commands that redo, remove or tidy what a home holds."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from nightfill.cli.common import HomeOption, open_home, parse_day, print_table, visible
from nightfill.cli.inputs import piped_lines
from nightfill.storage.address import BucketPath

if TYPE_CHECKING:
    from nightfill.jobs.upkeep.backfill import Backfill

NAMED_FILES = 5


def backfill(
    first: Annotated[date, typer.Option("--from", parser=parse_day, metavar="YYYY-MM-DD", help="First day.")],
    last: Annotated[date, typer.Option("--to", parser=parse_day, metavar="YYYY-MM-DD", help="Last day.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    home: HomeOption = None,
) -> None:
    """Redo a range of days in one pass, under today's settings."""
    opened = open_home(home)
    from nightfill.jobs.monitoring.checks import check_night
    from nightfill.jobs.upkeep import backfill

    if dry_run:
        done = backfill.rehearse(opened, first, last)
        _print_backfill(done, "What would change")
        print(f"This was a dry run. The backfill would publish the state at the end of {done.day}.")
    else:
        done = backfill.backfill(opened, first, last)
        _print_backfill(done, "What changed")
        print(f"Published the state at the end of {done.day}.")
        check_night(opened)


def erase(
    users: Annotated[
        list[str] | None, typer.Argument(help="Ids or emails. Default: one a line on standard input.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Remove shoppers for good, and keep them out of later loads."""
    opened = open_home(home)
    from nightfill.jobs.upkeep import erase

    done = erase.erase(opened, users or piped_lines("shoppers"))
    # No id is repeated, since this output may end up in a log.
    print(f"Erased {len(done.found):,} shopper(s) from the lake and the tables. Later loads leave them out.")
    if unknown := [str(place) for place, found in enumerate(done.found, 1) if not found]:
        print(f"Of those given, number {', '.join(unknown)} had no rows: mistyped, or erased before?")
    if done.out_of_models_by:
        print(
            f"The models will be free of them by {done.out_of_models_by}. Keep the weekly training running: "
            "by then, every bundle that may have learned from them is deleted."
        )
    else:
        print("No bundle has learned from them.")
    if isinstance(opened.root, BucketPath):
        print(
            "If the bucket keeps old versions, soft-deleted objects or replicas, those hold their rows. "
            f"Nightfill cannot delete them: have a lifecycle rule expire them under {visible(opened.root)}/."
        )
    if files := erase.raw_files(opened, done):
        print_table(["file", ""], files.items(), "Your own files, which Nightfill never changes")
    else:
        print("No file in the inbox holds them.")


def prune(home: HomeOption = None) -> None:
    """Delete old bundles, records and logs, and compact the lake."""
    opened = open_home(home)
    from nightfill.jobs.upkeep import prune

    done = prune.prune(opened)
    print(
        f"Deleted {done.bundles} bundle(s), {done.runs:,} run record(s), {done.files:,} report(s) or log(s)."
    )
    print("The lake went from {} to {}.".format(*map(decimal, done.lake_bytes)))


def move(
    destination: Annotated[str, typer.Argument(help="A folder, or an address such as s3://BUCKET/PATH.")],
    home: HomeOption = None,
) -> None:
    """Take the home to another folder or bucket."""
    from nightfill.home import Home, locate

    opened = Home.open(home, even_if_moved=True)
    from nightfill.jobs.upkeep import move

    done = move.move(opened, locate(destination or "."))
    print(visible(f"The home is now {done.home.root}. Give that as --home, and run `nightfill publish`."))
    for folder in done.left:
        print(visible(f"{folder} stays, and no erasure reaches it. Delete it once you no longer need it."))


def _print_backfill(done: Backfill, title: str) -> None:
    failed = [file for file in done.new if file.status == "failed"]
    counts = {
        "files read again": len(done.reread),
        "new files": len(done.new) - len(failed),
        "files that fail": len(failed),
        "events added": done.change.added,
        "events removed": done.change.removed,
        "shoppers affected": done.change.shoppers,
    }
    print_table(["", "count"], [(name, f"{count:,}") for name, count in counts.items()], title)
    if done.gone:
        names = ", ".join(file.path for file in done.gone[:NAMED_FILES])
        print(
            f"{len(done.gone):,} file(s) left the inbox or were overwritten, so their events stay as they "
            f"were read: {visible(names)}{', ...' if len(done.gone) > NAMED_FILES else ''}"
        )


COMMANDS = (backfill, erase, prune, move)
