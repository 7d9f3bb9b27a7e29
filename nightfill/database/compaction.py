"""Giving the tables' unused space back while readers carry on. VACUUM FULL would lock them out."""

import logging
from typing import Any

import psycopg2
from psycopg2 import sql

from nightfill.database.connection import connect
from nightfill.home import Home

TOLERATED = 1.5  # times the pages that a table's rows need
PATIENCE = "2s"
SIZES = """
SELECT relname, pg_total_relation_size(oid) FROM pg_class
WHERE relnamespace = 'nightfill_data'::regnamespace AND relkind = 'r' ORDER BY 2 DESC
"""
PAGES = """
SELECT pg_relation_size(%s) / 8192, (1 + coalesce(sum(pg_column_size(stored) + 8), 0) / 8000)::bigint
FROM {0} AS stored
"""
# The rows land in free space further up, and VACUUM then cuts off the empty end, if nobody is reading.
MOVE_UP = "WITH moved AS (DELETE FROM {0} WHERE ctid >= %s::tid RETURNING *) INSERT INTO {0} TABLE moved"
INDEXES = "SELECT indexname FROM pg_indexes WHERE schemaname = 'nightfill_data' AND tablename = %s"
HALF_BUILT_INDEXES = """
SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE relnamespace = 'nightfill_data'::regnamespace AND NOT indisvalid
"""

log = logging.getLogger(__name__)


def compact_tables(home: Home) -> tuple[int, int]:
    """Hold the home's lock. Returns the tables' bytes before and after."""
    with connect(home) as connection:
        cursor = connection.execution_options(isolation_level="AUTOCOMMIT").connection.cursor()
        before = _sizes(cursor)
        cursor.execute("SET lock_timeout = %s", [PATIENCE])
        try:
            cursor.execute(HALF_BUILT_INDEXES)
            for (index,) in cursor.fetchall():
                _run(cursor, "DROP INDEX CONCURRENTLY {0}", index)
            for table in before:
                _compact(cursor, table)
        except psycopg2.errors.LockNotAvailable:
            log.warning("An open transaction is using the tables, so their compaction waits for next time.")
        return sum(before.values()), sum(_sizes(cursor).values())


def _compact(cursor: Any, table: str) -> None:
    _run(cursor, PAGES, table, f"nightfill_data.{table}")
    pages, needed = cursor.fetchone()
    if pages > TOLERATED * needed + 8:
        # First, since it is the one that gives up if an open transaction still needs the deleted rows.
        _reindex(cursor, table)
        _run(cursor, "VACUUM {0}", table)
        _run(cursor, MOVE_UP, table, f"({needed},0)")
        _run(cursor, "VACUUM {0}", table)
        _reindex(cursor, table)


def _reindex(cursor: Any, table: str) -> None:
    """One by one: REINDEX TABLE, if it gives up, leaves an index in pg_toast that we may not drop."""
    cursor.execute(INDEXES, [table])
    for (index,) in cursor.fetchall():
        _run(cursor, "REINDEX INDEX CONCURRENTLY {0}", index)


def _sizes(cursor: Any) -> dict[str, int]:
    cursor.execute(SIZES)
    return dict(cursor.fetchall())


def _run(cursor: Any, template: str, name: str, *values: str) -> None:
    cursor.execute(sql.SQL(template).format(sql.Identifier("nightfill_data", name)), values)
