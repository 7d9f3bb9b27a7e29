"""Running the night whole or step by step."""

from pathlib import Path
from typing import Annotated

import typer

from nightfill.cli.common import DayOption, HomeOption, open_home
from nightfill.cli.init import PresetOption, ZoneOption

FullOption = Annotated[bool, typer.Option("--full", help="Refill every shopper, changed or not.")]


def run(
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Interaction logs.")],
    preset: PresetOption = None,
    timezone: ZoneOption = None,
    catalog: Annotated[
        list[Path] | None, typer.Option(exists=True, dir_okay=False, help="A catalog file. May be repeated.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Load files, train and publish, all in one go."""
    from nightfill.home import SETTINGS_FILE, locate
    from nightfill.jobs.intake.validate import refuse_wrong_preset
    from nightfill.setup import create_home

    if not (locate(home) / SETTINGS_FILE).exists():
        refuse_wrong_preset(files[0], preset)
    made = create_home(locate(home), preset, timezone)
    from nightfill.cli.summary import print_summary
    from nightfill.jobs import run
    from nightfill.jobs.monitoring.checks import check_night

    print_summary(made, run.run(made, files, catalog or []))
    check_night(made)


def demo(home: HomeOption = None) -> None:
    """Do the whole job on a simulated shop."""
    from nightfill.cli.summary import print_summary
    from nightfill.home import locate
    from nightfill.jobs import run
    from nightfill.setup import create_home

    made = create_home(locate(home), "native")
    training = run.demo(made)
    print(
        "This shop is simulated: its shoppers and items are made up, and its scores say nothing of yours.\n"
    )
    print_summary(made, training)


def nightly(day: DayOption = None, full: FullOption = False, home: HomeOption = None) -> None:
    """Ingest what is new and publish the night."""
    opened = open_home(home)
    opened.day_to_run(day)  # a typo is refused before Spark and torch load
    from nightfill.jobs.nightly import night

    night.nightly(opened, day, full)


def ingest(home: HomeOption = None) -> None:
    """Step 1: load new files into the lake."""
    opened = open_home(home)
    from nightfill.cli.summary import print_files
    from nightfill.jobs.monitoring.checks import check_deliveries
    from nightfill.jobs.nightly import ingest

    print_files(ingest.ingest(opened))
    check_deliveries(opened)


def sessionize(day: DayOption = None, home: HomeOption = None) -> None:
    """Step 2: cut histories into daily sessions, and fix the night's bundle."""
    opened = open_home(home)
    from nightfill.jobs.nightly import sessionize

    sessionize.sessionize(opened, day)


def enrich(full: FullOption = False, home: HomeOption = None) -> None:
    """Step 3: fill the gaps between sessions."""
    opened = open_home(home)
    from nightfill.jobs.nightly import enrich

    enrich.enrich(opened, full)


def recommend(home: HomeOption = None) -> None:
    """Step 4: make each shopper's list."""
    opened = open_home(home)
    from nightfill.jobs.nightly import recommend

    recommend.recommend(opened)


def publish(home: HomeOption = None) -> None:
    """Step 5: bring Postgres in line with the lake, and write the exports."""
    opened = open_home(home)
    from nightfill.jobs.monitoring.checks import check_output
    from nightfill.jobs.nightly import exports, publish

    publish.publish(opened)
    exports.write_any_exports(opened)
    check_output(opened)


COMMANDS = (run, demo, nightly, ingest, sessionize, enrich, recommend, publish)
