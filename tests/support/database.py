"""Asking a home's Postgres."""

from contextlib import closing

import psycopg2

from nightfill.database.cluster import Cluster
from nightfill.database.connection import address


def administer(home, *statements):
    with closing(psycopg2.connect(Cluster(home.root).url())) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


def query(home, text, *values):
    with closing(psycopg2.connect(address(home), options="-c search_path=nightfill")) as connection:
        cursor = connection.cursor()
        cursor.execute(text, values)
        return cursor.fetchall()


def row_versions(home, table):
    """Each shopper's rows, with the transaction that wrote them."""
    grouped = (
        "SELECT user_id, array_agg(xmin || t::text ORDER BY t::text) FROM nightfill_data.{} t GROUP BY 1"
    )
    return dict(query(home, grouped.format(table)))


def events(home):
    rows = query(home, "SELECT user_id, item_id, day FROM observed_history ORDER BY user_id, position")
    return [f"{user} {item} {day:%d}" for user, item, day in rows]


def published(home):
    """The rows of the views that a night fills."""
    views = ("enriched_history", "recommendations", "items", "trending", "night", "rejected_rows")
    return {view: query(home, f"SELECT * FROM {view} t ORDER BY t::text") for view in views}
