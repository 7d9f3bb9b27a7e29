"""An ordinary night beside ALS refitted that night, and `enrich` and `recommend` beside another commit's.

Each side runs in new processes, from CSV files to Postgres. Its lists are scored on the log's last day.
Needs `implicit`. With no LOG the shop is simulated, and its scores say nothing of accuracy.

Run: python -m benchmarks.ordinary_night [LOG CATALOG] [--against COMMIT] [--trained HOME]
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks import als
from benchmarks.homes import PAPERS_LARGEST, scratch
from benchmarks.measure import apart, print_table, timed
from nightfill.database.connection import connect
from nightfill.home import SETTINGS_FILE, Home
from nightfill.storage.runs import Runs

CHECKOUT = Path(__file__).parents[1]
STEPS = ("ingest", "train", "sessionize", "enrich", "recommend")
NIGHT = ("ingest", "sessionize", "enrich", "recommend", "publish")
DAY = pc.field("timestamp").cast(pa.date32())


def seconds(code: Path, root: Path, *arguments: object) -> float:
    """Of one command of the Nightfill in that folder."""
    command = [sys.executable, "-m", "nightfill", *map(str, arguments), "--home", str(root)]
    variables = os.environ | {"PYTHONPATH": str(code)}
    spent = timed(lambda: subprocess.run(command, cwd=code, env=variables, stdout=sys.stderr, check=True))[1]
    print(f"{spent:.0f} s: {arguments[0]}", file=sys.stderr, flush=True)
    return spent


def first_night(
    code: Path,
    root: Path,
    log: pa.Table,
    catalog: pa.Table,
    day: date,
    settings: str,
    trained: Path | None = None,
) -> dict[str, float]:
    seconds(code, root, "init")
    (root / SETTINGS_FILE).write_text(settings)
    csv.write_csv(log.filter(day >= DAY), root / "inbox" / "past.csv")
    csv.write_csv(catalog, root / "catalog" / "items.csv")
    days = {step: ["--day", day] for step in ("train", "sessionize")}
    if trained:
        shutil.copytree(trained / "bundles", root / "bundles", dirs_exist_ok=True)
    steps = [step for step in STEPS if not (trained and step == "train")]
    return {step: seconds(code, root, step, *days.get(step, [])) for step in steps}


def ndcg(home: Home, lists: str, later: pa.Table) -> str:
    """Over the shoppers who have a list and came."""
    bought, gains, worth = defaultdict(set), defaultdict(float), 1 / np.log2(np.arange(als.K) + 2)
    for row in later.to_pylist():
        bought[row["user_id"]].add(row["item_id"])
    with connect(home) as connection:
        query = f"SELECT user_id, rank, item_id FROM {lists} WHERE user_id = ANY(%s)"
        for user, rank, item in connection.exec_driver_sql(query, (list(bought),)):
            gains[user] += worth[rank - 1] * (item in bought[user])
    scores = [gain / worth[: len(bought[user])].sum() for user, gain in gains.items()]
    return f"{np.mean(scores):.3f}, over {len(scores):,} shoppers"


def beside_als(root: Path, log: pa.Table, day: date) -> None:
    home, later = Home.open(root), log.filter(day < DAY)
    seconds(CHECKOUT, root, "publish")
    csv.write_csv(log.filter(day == DAY), home.inbox / "today.csv")
    ours = seconds(CHECKOUT, root, "nightly", "--day", day)
    steps = {run.step: run.finished_at - run.started_at for run in Runs.load(home.store).runs}
    print_table(["Our step", "Seconds"], ([step, f"{steps[step].total_seconds():.0f}"] for step in NIGHT))
    rows = [["Nightfill", f"{ours:.0f}", "", ndcg(home, "nightfill.recommendations", later)]]
    for night in (als.mllib, als.implicit):
        spent = timed(apart, night, home)[1]
        rows.append([night.__name__, f"{spent:.0f}", f"{spent / ours:.2f}", ndcg(home, "public.als", later)])
    print_table(["An ordinary night", "Seconds", "Times ours", "NDCG@10"], rows)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument(
        "files", nargs="*", type=Path, metavar="LOG CATALOG", help="CSV with our own columns"
    )
    options.add_argument("--against", metavar="COMMIT")
    options.add_argument(
        "--trained", type=Path, metavar="HOME", help="has bundles of the same days, to spare a training"
    )
    given = options.parse_args()
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(("user_id", "item_id", "category"), pa.string()))
    tables = [csv.read_csv(file, convert_options=as_text) for file in given.files]
    log, catalog = tables or (pa.concat_tables(PAPERS_LARGEST.logs()), PAPERS_LARGEST.catalog)
    day = pc.max(log["timestamp"].cast(pa.date32())).as_py() - timedelta(1)
    eve = day - timedelta(1)
    with scratch() as folder:
        sides = {
            "This checkout": first_night(CHECKOUT, folder / "ours", log, catalog, eve, "", given.trained)
        }
        beside_als(folder / "ours", log, day)
        if given.against:
            archive = subprocess.run(
                ["git", "archive", given.against], cwd=CHECKOUT, capture_output=True, check=True
            )
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(folder / "code", filter="data")
            hasty = "[train]\nmax_epochs = 1\n"  # only its night is compared
            sides[given.against] = first_night(folder / "code", folder / "theirs", log, catalog, eve, hasty)
    print_table(
        ["Seconds", *STEPS],
        (
            [name, *(f"{steps[step]:.0f}" if step in steps else "" for step in STEPS)]
            for name, steps in sides.items()
        ),
    )


if __name__ == "__main__":
    main()
