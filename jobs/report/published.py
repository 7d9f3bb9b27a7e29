"""What the report reads from the views, all from one night."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Row

from nightfill.database.reader import reading
from nightfill.database.schema import SQL
from nightfill.database.timeline import Timeline, assumption, example_shoppers, read_timeline
from nightfill.home import Home
from nightfill.storage.erasures import Erasures

Rows = Sequence[Row[Any]]

TOP, SHOPPERS = 10, 3
DAYS = """
SELECT day, new_shoppers, views, carts, purchases, views + carts + purchases AS events
FROM daily_activity ORDER BY day
"""
GAPS = "SELECT gap_end - gap_start AS days, count(*) AS gaps FROM gaps GROUP BY 1 ORDER BY 1"
# A broken row may have no day of its own, so it takes its file's.
REJECTS = """
SELECT coalesce(last_day, ingested_at::date) AS day, sum(rejected)::bigint AS rejected
FROM files WHERE status = 'loaded' AND rejected > 0 GROUP BY 1 ORDER BY 1
"""
LEFT_OUT = f"""
SELECT outcome, reason, sum(row_count)::bigint AS row_count
FROM ({(SQL / "queries/rows_left_out.sql").read_text().rstrip().removesuffix(";")}) AS by_file
GROUP BY outcome, reason ORDER BY outcome DESC, row_count DESC LIMIT {TOP}
"""
PICKS = """
SELECT count(*), coalesce(sum(picks), 0)::bigint, coalesce(sum(repeats), 0)::bigint,
    count(*) FILTER (WHERE repeats = picks)
FROM (
    SELECT count(*) AS picks, count(*) FILTER (WHERE reason_code = 'bought_before') AS repeats FROM lists
    WHERE list = 'for_you' AND reason_code IS NOT NULL
        AND NOT EXISTS (SELECT FROM assignments WHERE user_id = lists.user_id AND held_out)
    GROUP BY user_id
) AS by_shopper
"""


class Picks(NamedTuple):
    """What `for_you` holds for those who are not held out."""

    shoppers: int
    picks: int
    repeats: int
    with_nothing_new: int


@dataclass(frozen=True)
class Published:
    picks: Picks
    experiment: Rows
    model_version: str | None
    assumption: str
    fills: int
    days: Rows
    gaps: Rows
    rejects: Rows
    left_out: Rows
    items: Rows
    categories: Rows
    timelines: Sequence[Timeline]


def read_published(home: Home) -> Published:
    erased = Erasures.load(home.store).shoppers(home.store)  # the tables lag if the database was down then
    with reading(home) as connection:

        def rows(query: str) -> Rows:
            return connection.exec_driver_sql(query, execution_options={"no_parameters": True}).all()

        shoppers = [user for user in example_shoppers(connection, SHOPPERS) if user not in erased]
        categories = rows((SQL / "queries/bought_elsewhere_by_category.sql").read_text())
        return Published(
            picks=Picks._make(rows(PICKS)[0]),
            experiment=rows("SELECT * FROM experiment"),
            model_version=connection.exec_driver_sql("SELECT model_version FROM night").scalar(),
            assumption=assumption(connection.exec_driver_sql("SELECT share_elsewhere FROM night").scalar()),
            fills=connection.exec_driver_sql("SELECT count(*) FROM fills").scalar_one(),
            days=rows(DAYS),
            gaps=rows(GAPS),
            rejects=rows(REJECTS),
            left_out=rows(LEFT_OUT),
            items=rows((SQL / "queries/bought_elsewhere_by_item.sql").read_text()),
            categories=categories,
            timelines=[read_timeline(connection, user, brief=True) for user in shoppers],
        )
