"""What the operating benchmarks share: scratch homes, the real command, and what a reader sees."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nightfill.database.cluster import Cluster
from nightfill.database.connection import connect
from nightfill.home import SETTINGS_FILE, Home
from nightfill.jobs.nightly.ingest import ingest
from nightfill.setup import create_home
from nightfill.simulation import Shop

PAPERS_LARGEST = Shop(shoppers=311_000, items=142_000, days=54)  # 3.6 million events


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for homes. Their databases are stopped and deleted with it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)  # as root, Postgres runs as another user
        try:
            yield Path(name)
        finally:
            for database in Path(name).glob("*/postgres"):
                Cluster(database.parent).stop()


def trained_home(root: Path, events: pa.Table, day: date) -> Home:
    """One epoch is enough: the benchmarks need a bundle, not a good one."""
    from nightfill.jobs.training.train import train  # torch would count in the other benchmarks' memory

    create_home(root)
    (root / SETTINGS_FILE).write_text("[train]\nmax_epochs = 1\n")
    home = Home.open(root)
    pq.write_table(events, home.inbox / "past.parquet")
    ingest(home)
    train(home, day)
    return home


def copy_of(home: Home, root: Path, *leaving_out: str) -> Home:
    """With a database of its own, which starts empty."""
    shutil.copytree(home.root, root, ignore=shutil.ignore_patterns("postgres", *leaving_out))
    return Home.open(root)


def command(home: Home, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "nightfill", "--home", str(home.root), *map(str, arguments)]


def checksum_query(*relations: str) -> str:
    """One statement, so one snapshot: a checksum of each view or subquery."""
    parts = (f"(SELECT sum(hashtextextended(t::text, 0)) FROM {name} t)" for name in relations)
    return f"SELECT {', '.join(parts)}"


def database_process(home: Home) -> int:
    ask(home, "SELECT 1")
    return int(next(home.root.glob("postgres/**/postmaster.pid")).read_text().split()[0])


def ask(home: Home, query: str) -> tuple:
    with connect(home) as connection:
        return tuple(connection.exec_driver_sql(query).one())
