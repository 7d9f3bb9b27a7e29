"""What `run` and `demo` print at the end."""

import shlex
import shutil
import sys
from collections.abc import Sequence

from nightfill.cli.common import print_table, visible
from nightfill.cli.models import print_training
from nightfill.cli.show import print_timeline
from nightfill.database.connection import address
from nightfill.database.reader import reading
from nightfill.database.timeline import example_shoppers, read_timeline
from nightfill.home import Home
from nightfill.storage.deliveries import ROW_COUNTS, Delivery
from nightfill.storage.registry import Training

MOST_FILES = 12
COUNTS = """
SELECT day,
    (SELECT count(DISTINCT user_id) FROM sessions) AS shoppers,
    (SELECT count(*) FROM observed_history) AS observed,
    (SELECT count(*) FROM sessions) AS sessions,
    (SELECT count(*) FROM gaps) AS gaps,
    (SELECT count(*) FROM fills) AS fills,
    (SELECT count(*) FROM recommendations) AS recommendations
FROM night
"""


def print_summary(home: Home, training: Training) -> None:
    lake = home.lake.snapshot()
    print_files(lake.deliveries)
    with reading(home) as connection:
        counts = connection.exec_driver_sql(COUNTS).one()
        print_table(counts._fields, [[counts.day, *(f"{count:,}" for count in counts[1:])]], "Published")
        print_training(training)
        if lake.night.bundle is None:
            items = lake.night.baseline.replace("_", " ")
            print(f"There is no bundle, so gaps are not filled and the lists are {items} items.\n")
        for cart in home.cart_registry.load().history[-1:]:
            print_training(cart, "Add-to-cart training")
        for user in example_shoppers(connection, 1):
            print_timeline(read_timeline(connection, user, brief=True))
    _print_how_to_connect(home)


def print_files(files: Sequence[Delivery]) -> None:
    """Of many files, only those that failed get a row of their own."""
    named = [file for file in files if len(files) <= MOST_FILES or file.status == "failed"]
    rows = [[file.path, file.status, *_row_counts([file])] for file in named]
    if others := [file for file in files if file not in named]:
        rows.append([f"{len(others):,} {'other ' * bool(named)}files", "", *_row_counts(others)])
    print_table(["file", "status", "read", "kept", "duplicate", "filtered", "rejected"], rows, "Files")


def _row_counts(files: Sequence[Delivery]) -> list[str]:
    return [f"{sum(getattr(file, count) for file in files):,}" for count in ROW_COUNTS]


def _print_how_to_connect(home: Home) -> None:
    # After `make demo` the command is in a virtual environment that is not on the PATH.
    command = ["nightfill"] if shutil.which("nightfill") else [sys.executable, "-m", "nightfill"]
    nightfill = visible(shlex.join([*command, "--home", str(home.root)]))
    print(f"Write a report to open in a browser:\n  {nightfill} report")
    print("Query the tables with either of these:")
    print(f"  {nightfill} sql 'SELECT * FROM enriched_history LIMIT 20'")
    print(f"  psql {shlex.quote(address(home))}")
    if home.settings.database.url is None:
        print(f"The database stays up until you run:\n  {nightfill} db stop")
