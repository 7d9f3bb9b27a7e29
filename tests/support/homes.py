"""Making homes, delivering files to them, and searching them."""

import shutil
from datetime import date, timedelta

import pyarrow.parquet as pq

from nightfill.home import SETTINGS_FILE, Home
from nightfill.jobs.nightly.ingest import ingest
from nightfill.setup import create_home
from nightfill.simulation import Shop
from tests.support.database import query

HEADER = "user_id,item_id,timestamp\n"
END, WEEK = date(2024, 12, 31), timedelta(days=7)
SHOP = Shop(shoppers=500, items=120, days=60)


def deliver(folder, name, *rows, header=HEADER):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(header + "".join(f"{row}\n" for row in rows))


def home_with(folder, events):
    home = create_home(folder)
    pq.write_table(events, home.inbox / "log.parquet")
    ingest(home)
    return home


def copy_of(home, folder):
    return Home.open(shutil.copytree(home.root, folder, ignore=shutil.ignore_patterns("postgres")))


def with_settings(home, text):
    (home.root / SETTINGS_FILE).write_text(text)
    return Home.open(home.root)


def set_current(home, version):
    home.registry.save(home.registry.load().model_copy(update={"current": version}))


def traces(home, text):
    """The files of the home, other than the user's own, and the tables in which the text is found."""

    def content(file):
        return (
            str(pq.read_table(file).to_pydict()).encode() if file.suffix == ".parquet" else file.read_bytes()
        )

    others = {home.inbox, home.root / "postgres"}
    files = [file for file in home.root.rglob("*") if file.is_file() and not others & {*file.parents}]
    tables = query(
        home, "SELECT 'nightfill_data.' || tablename FROM pg_tables WHERE schemaname = 'nightfill_data'"
    )
    return [str(file.relative_to(home.root)) for file in files if text.encode() in content(file)] + [
        table
        for (table,) in [*tables, ("pg_stats",)]
        if query(home, f"SELECT FROM {table} t WHERE strpos(t::text, %s) > 0", text)
    ]
