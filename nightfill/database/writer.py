"""Changing the tables behind the views, in one transaction.

Rows are only ever deleted and inserted. TRUNCATE, DROP and RENAME would be quicker, but they wait for
an analyst's open transaction, queue every other reader behind them, and upset older snapshots.
"""

import hashlib
import io
import logging
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds
from psycopg2 import errors, sql
from sqlalchemy import Connection, text

from nightfill.database.connection import address, connect
from nightfill.database.schema import SQL, migrate, missing_replica_identities, run_script
from nightfill.errors import NightfillError
from nightfill.home import Home
from nightfill.storage.address import BucketPath
from nightfill.storage.identity import home_id
from nightfill.storage.scans import differences

REVISIONS = pa.schema({"user_id": pa.string(), "revision": pa.string()})
HISTORY_TABLES = ("history", "reversals", "aliases", "shoppers")
SHOPPER_TABLES = (*HISTORY_TABLES, "recommendations", "assignments", "rejected_rows")  # all with a user_id
LEFT_TO_AUTOVACUUM = 0.02  # a share of the shoppers: a vacuum reads the whole index, however little changed

log = logging.getLogger(__name__)


@dataclass
class Writer:
    connection: Connection
    changed: set[str] = field(default_factory=set)

    def replace(self, table: str, rows: pa.Table | ds.Dataset, checksums: str | None = None) -> None:
        """Make the table hold exactly these rows. It is left untouched if it already does.

        The `checksums` of their files spare a pass over many rows.
        """
        digest = hashlib.sha256()
        for content in [checksums.encode()] if checksums else map(_csv, rows.to_batches()):
            digest.update(content)
        differs = text(
            "INSERT INTO digests AS stored VALUES (:table, :digest) ON CONFLICT (name) "
            "DO UPDATE SET digest = :digest WHERE stored.digest <> :digest"
        )
        if self.connection.execute(differs, {"table": table, "digest": digest.hexdigest()}).rowcount:
            self._execute("DELETE FROM {}", table)
            self.copy(table, rows.to_batches())
            self.changed.add(table)

    def extend(self, table: str, rows: ds.Dataset) -> None:
        """For rows that never change once a later `day` has some. Only the last days are written."""
        last = self._execute("SELECT max(day) FROM {}", table).fetchone()[0] or date.min
        (held,) = self._execute("SELECT count(*) FROM {} WHERE day < %s", table, last).fetchone()
        if held != rows.count_rows(filter=ds.field("day") < last):  # as after a restore
            last = date.min
        if self._execute("DELETE FROM {} WHERE day >= %s", table, last).rowcount:
            self.changed.add(table)
        self.copy(table, filter(len, rows.to_batches(filter=ds.field("day") >= last)))

    def clear_outdated_shoppers(self, revisions: pa.Table) -> pa.Array:
        """Delete the histories that differ from `revisions`, and return the shoppers to copy in."""
        fresh, outdated = differences(revisions.select(REVISIONS.names), self._published_revisions())
        if len(outdated):
            self._delete_shoppers(HISTORY_TABLES, outdated.select(["user_id"]))
        self.copy("shoppers", fresh.to_batches())
        # An erased shopper's id must leave the planner's statistics too.
        departed = outdated.join(fresh, "user_id", join_type="left anti")
        if len(departed) or len(fresh) > LEFT_TO_AUTOVACUUM * len(revisions):
            self.changed.update(HISTORY_TABLES)
        return fresh["user_id"].combine_chunks()

    def published_shoppers(self) -> pa.Array:
        return self._published_revisions()["user_id"].combine_chunks()

    def _published_revisions(self) -> pa.Table:
        rows = io.BytesIO()
        self.connection.connection.cursor().copy_expert("COPY shoppers TO STDOUT (FORMAT csv, HEADER)", rows)
        return pyarrow.csv.read_csv(
            pa.py_buffer(rows.getbuffer()),
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(column_types=REVISIONS),
        )

    def erase(self, user_ids: list[str]) -> None:
        """Analysing the tables afterwards takes the ids out of the planner's statistics too."""
        for table in SHOPPER_TABLES:
            # `analyze` would skip a table that is being vacuumed. This lock keeps no reader out.
            self._execute("LOCK {} IN SHARE UPDATE EXCLUSIVE MODE", table)
            self.connection.execute(text("DELETE FROM digests WHERE name = :table"), {"table": table})
        self._delete_shoppers(SHOPPER_TABLES, pa.table({"user_id": user_ids}))
        self.changed.update(SHOPPER_TABLES)

    def _delete_shoppers(self, tables: Iterable[str], shoppers: pa.Table) -> None:
        run_script(self.connection, "CREATE TEMP TABLE leaving (user_id text)")
        self.copy("leaving", shoppers.to_batches())
        run_script(self.connection, "ANALYZE leaving")
        for table in tables:
            self._execute("DELETE FROM {} WHERE user_id IN (TABLE leaving)", table)
        run_script(self.connection, "DROP TABLE leaving")

    def published_day(self) -> date | None:
        day: date | None = self.connection.scalar(text("SELECT day FROM night"))
        return day

    def copy(self, table: str, batches: Iterable[pa.RecordBatch]) -> None:
        """Each batch is read and made into text while Postgres takes in the one before."""
        cursor, sending = self.connection.connection.cursor(), None
        with ThreadPoolExecutor(1) as sender:
            for batch in batches:
                columns = sql.SQL(", ").join(map(sql.Identifier, batch.schema.names))
                statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(
                    sql.Identifier(table), columns
                )
                rows = io.BytesIO(_csv(batch))
                if sending:
                    sending.result()
                sending = sender.submit(cursor.copy_expert, statement, rows, 1 << 20)
            if sending:
                sending.result()

    def add_missing_indexes(self) -> None:
        run_script(self.connection, (SQL / "publish/indexes.sql").read_text())

    def analyze(self) -> None:
        """An empty table would keep its old statistics, with any id in them, so it gets a passing row."""
        passing_row = text((SQL / "publish/passing_row.sql").read_text())
        for table in sorted(self.changed):
            is_emptied = table in SHOPPER_TABLES and not self._execute("TABLE {} LIMIT 1", table).rowcount
            if insert := is_emptied and self.connection.scalar(passing_row, {"table": table}):
                run_script(self.connection, insert)
            self._execute("ANALYZE (SKIP_LOCKED) {}", table)
            if insert:
                self._execute("DELETE FROM {}", table)

    def vacuum(self) -> None:
        """Free the deleted rows' space for the next night. Shrinking the files would lock readers out."""
        self.connection.execution_options(isolation_level="AUTOCOMMIT")
        for table in sorted(self.changed):
            try:
                self._execute("VACUUM (SKIP_LOCKED, TRUNCATE false) {}", table)
            except errors.QueryCanceled:  # it runs outside any transaction, so under the server's timeout
                log.info("Postgres cut the vacuum of %s short, so it is left to autovacuum.", table)

    def _execute(self, template: str, table: str, *values: object) -> Any:
        cursor = self.connection.connection.cursor()
        cursor.execute(sql.SQL(template).format(sql.Identifier("nightfill_data", table)), values)
        return cursor


@contextmanager
def writing(home: Home) -> Iterator[Writer]:
    """Readers see all that the block wrote, or none of it."""
    with connect(home) as connection:
        with _transaction(connection):
            alterations = missing_replica_identities(connection)
        for statement in alterations:  # each locks its table's readers out until it is committed
            with _transaction(connection):
                run_script(connection, statement)
        writer = Writer(connection)
        with _transaction(connection):
            if isinstance(home.root, BucketPath):
                _end_stalled_writers(connection, home)
            migrate(connection)
            _claim(connection, home)
            yield writer
            writer.analyze()
            home.store.confirm_turn()  # a later holder waits for this transaction, or ends it
        writer.vacuum()


@contextmanager
def _transaction(connection: Connection) -> Iterator[None]:
    with connection.begin():
        run_script(connection, (SQL / "publish/settings.sql").read_text())
        yield


def _end_stalled_writers(connection: Connection, home: Home) -> None:
    """One that has lost its turn in the bucket may still have its transaction open, and keep this one out."""
    key = {"home": zlib.crc32(home_id(home.store).encode()) >> 1}
    holders = (SQL / "publish/writers.sql").read_text()
    if earlier := connection.scalars(text(holders), key).all():
        home.store.confirm_turn()  # after looking, so that none of them is a later holder
        ending = f"SELECT pg_terminate_backend(pid) FROM ({holders}) AS holders WHERE pid = ANY(:earlier)"
        connection.execute(text(ending), key | {"earlier": list(earlier)})
    connection.execute(text("SELECT pg_advisory_xact_lock(:home, :home)"), key)


def _claim(connection: Connection, home: Home) -> None:
    ours = home_id(home.store)
    owner = connection.execute(text("SELECT home_id, path FROM publisher")).one_or_none()
    if owner is None:
        run_script(
            connection, "DELETE FROM night; DELETE FROM digests"
        )  # an earlier owner's day binds nobody
        connection.execute(
            text("INSERT INTO publisher VALUES (:id, :path)"), {"id": ours, "path": str(home.root)}
        )
    elif owner.home_id != ours:
        raise NightfillError(
            f"Another home ({owner.path}) publishes to {address(home)}. Point database.url at another "
            "database, or hand this one over with: DELETE FROM nightfill_data.publisher"
        )


def _csv(batch: pa.RecordBatch) -> bytes:
    # Arrow writes times without a zone much faster, and the transaction reads them as UTC.
    naive = [f.with_type(pa.timestamp("us")) if pa.types.is_timestamp(f.type) else f for f in batch.schema]
    sink = io.BytesIO()
    pyarrow.csv.write_csv(batch.cast(pa.schema(naive)), sink, pyarrow.csv.WriteOptions(include_header=False))
    # Postgres text cannot hold NUL, which a rejected row may.
    return sink.getvalue().replace(b"\0", "\ufffd".encode())
