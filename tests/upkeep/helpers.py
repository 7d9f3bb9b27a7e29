from datetime import timedelta

import pyarrow.parquet as pq

from nightfill.home import SETTINGS_FILE, Home
from nightfill.simulation import Shop
from tests.test_end_to_end import query

SHOP, WEEK = Shop(shoppers=500, items=120, days=60), timedelta(days=7)


def with_settings(home, text):
    (home.root / SETTINGS_FILE).write_text(text)
    return Home.open(home.root)


def events(home):
    rows = query(home, "SELECT user_id, item_id, day FROM observed_history ORDER BY user_id, position")
    return [f"{user} {item} {day:%d}" for user, item, day in rows]


def traces(home, text):
    """The files of the home, other than the user's own, and the tables in which the text is found."""

    def content(file):
        return (
            str(pq.read_table(file).to_pydict()).encode() if file.suffix == ".parquet" else file.read_bytes()
        )

    files = [file for file in home.root.rglob("*") if file.is_file() and home.inbox not in file.parents]
    tables = query(
        home, "SELECT 'nightfill_data.' || tablename FROM pg_tables WHERE schemaname = 'nightfill_data'"
    )
    return [str(file.relative_to(home.root)) for file in files if text.encode() in content(file)] + [
        table
        for (table,) in [*tables, ("pg_stats",)]
        if query(home, f"SELECT FROM {table} t WHERE strpos(t::text, %s) > 0", text)
    ]
