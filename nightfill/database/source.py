"""Reading a query from the shop's own database, in plain SQL that any SQLAlchemy dialect can run."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property, partial
from itertools import batched, groupby
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError, StatementError

from nightfill.database.connection import CONNECT_TIMEOUT_SECONDS, SPLIT_PASSWORD
from nightfill.errors import NightfillError, first_line
from nightfill.layouts import columns
from nightfill.layouts.extract import float_text
from nightfill.layouts.layout import Layout
from nightfill.layouts.log_rows import EARLIEST
from nightfill.layouts.sql_source import SqlSource
from nightfill.storage.emails import redact

BATCH_ROWS, DAYS_A_QUERY = 50_000, 31
DAY = timedelta(days=1)
SECRET_PARAMETER = re.compile("pass|pwd|token|secret|key|connect|credential", re.IGNORECASE)

type Condition = Callable[[Any], sa.ColumnElement[bool]]


@contextmanager
def reading(source: SqlSource) -> Iterator[sa.Connection]:
    """It commits nothing. Whatever goes wrong in the block is told in one line, without the password."""
    url = _url(source)
    is_postgres = url.get_backend_name() == "postgresql"
    if url.drivername == "postgresql+psycopg2" and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(CONNECT_TIMEOUT_SECONDS)})
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError, NoSuchModuleError:
        raise NightfillError(f"There is no driver for {url.drivername}. Install it with pip.") from None
    try:
        with engine.connect() as connection:
            yield connection.execution_options(postgresql_readonly=is_postgres, stream_results=True)
    except (SQLAlchemyError, ValueError, TypeError) as error:
        cause = first_line(error.orig or error if isinstance(error, StatementError) else error)
        raise NightfillError(
            f"The query failed ({_without_secrets(cause, _url(source)).rstrip('.')}). "
            "Check the database, and the source's settings."
        ) from None


class Query:
    """Only the columns that the layout reads ever leave the database."""

    def __init__(self, connection: sa.Connection, source: SqlSource, layout: Layout) -> None:
        self.connection, self.source = connection, source
        # No colon starts a parameter, and a closing comment must not swallow the bracket after it.
        self._text = sa.text(source.query.strip().removesuffix(";").replace(":", r"\:") + "\n")
        nothing = sa.select(sa.text("*")).select_from(self._text.columns().subquery()).where(sa.false())
        with connection.execute(nothing) as result:
            self.names = list(result.keys())
        if roles := columns.missing(layout, self.names):
            raise NightfillError(f"The query has no column {roles[0]}. Name one so, with AS.")
        self.wanted = columns.needed(layout, self.names)

    def rows(self) -> sa.Subquery:
        return self._text.columns(*map(sa.column, self.names)).subquery()

    def whole(self) -> pa.Table:
        rows = self.rows()
        return self.table(self.connection.execute(sa.select(*(rows.c[name] for name in self.wanted))))

    def table(self, rows: Iterable[Sequence[Any]]) -> pa.Table:
        """As text, like a file's cells, and sorted, so that the same rows make the same table."""
        schema = pa.schema(dict.fromkeys(self.wanted, pa.string()))
        batches = [
            pa.record_batch([list(map(_text, values)) for values in zip(*batch, strict=True)], schema)
            for batch in batched(rows, BATCH_ROWS, strict=False)
        ]
        return pa.Table.from_batches(batches, schema).sort_by([(name, "ascending") for name in self.wanted])


class Extent(NamedTuple):
    first: date
    last: date
    watermark: date
    zone: tzinfo | None  # in which days are cut, if the times carry one


class Log:
    """A query's rows by day. An order belongs, with all its rows, to the day of its first one."""

    def __init__(self, query: Query, zone: tzinfo, today: date) -> None:
        self._query, self._zone, self._today = query, zone, today
        self._end = today + 2 * DAY  # as in a file, no time is after tomorrow
        self._run = query.connection.execute
        self._time, self._order, self._changed = (
            next(iter(columns.matching(name, query.names)), "")
            for name in ("timestamp", "order_id", query.source.watermark)
        )
        if not self._changed:
            raise NightfillError(f"The query has no column {query.source.watermark}. Correct `watermark`.")

    @cached_property
    def extent(self) -> Extent | None:
        """None while no row has a possible time."""
        rows = self._query.rows().c
        at = rows[self._time]
        limits = sa.select(sa.func.min(at), sa.func.max(at), sa.func.max(rows[self._changed]))
        in_any_zone = at >= EARLIEST - 2 * DAY, at < self._end + 2 * DAY
        first, last, changed = self._run(limits.where(*in_any_zone)).one()
        if first is None:
            return None
        watermark = min(self._day(changed or last), self._today)
        zone = self._zone if getattr(first, "tzinfo", None) else None
        return Extent(max(self._day(first), EARLIEST), min(self._day(last), self._end - DAY), watermark, zone)

    def days_changed(self, since: date) -> set[date]:
        """Those with an order of which a row has changed or happened since then."""
        then = self._midnight(since)
        start = self._orders(lambda row: (row[self._changed] >= then) | (row[self._time] >= then), []).c[0]
        starts = sa.select(start).distinct().where(self._within(start, EARLIEST, self._end))
        return set(map(self._day, self._run(starts).scalars()))

    def days(self, days: set[date]) -> Iterator[tuple[date, pa.Table]]:
        """Those of them that have rows. Days in a row are asked for together."""
        for _, run in groupby(enumerate(sorted(days)), lambda entry: entry[1].toordinal() - entry[0]):
            for span in batched((day for _, day in run), DAYS_A_QUERY, strict=False):
                rows = self._starting(partial(self._within, first=span[0], end=span[-1] + DAY))
                for day, theirs in groupby(rows, lambda row: self._day(row[0])):
                    yield day, self._query.table(row[1:] for row in theirs)

    def undated(self) -> pa.Table:
        """The rows that belong to no day, so that they too are accounted for."""
        rows = self._starting(lambda at: at.is_(None) | ~self._within(at, EARLIEST, self._end))
        return self._query.table(row[1:] for row in rows)

    def _starting(self, is_then: Condition) -> Iterable[sa.Row[Any]]:
        orders = self._orders(lambda rows: is_then(rows[self._time]), self._query.wanted)
        return self._run(sa.select(orders).where(is_then(orders.c[0])).order_by(orders.c[0]))

    def _orders(self, is_wanted: Condition, names: list[str]) -> sa.Subquery:
        """The wanted rows and all others of their orders, each after the time at which its order starts."""
        loose, wanted, lines, rows = (self._query.rows() for _ in range(4))
        alone = sa.select(loose.c[self._time].label("order_start"), *(loose.c[name] for name in names))
        alone = alone.where(is_wanted(loose.c))
        if not (order := self._order):
            return alone.subquery()
        named = sa.select(wanted.c[order]).where(is_wanted(wanted.c))
        starts = sa.select(lines.c[order], sa.func.min(lines.c[self._time]).label("order_start"))
        orders = starts.where(lines.c[order].in_(named)).group_by(lines.c[order]).subquery()
        together = sa.select(orders.c.order_start, *(rows.c[name] for name in names)).select_from(
            rows.join(orders, rows.c[order] == orders.c[order])
        )
        return sa.union_all(alone.where(loose.c[order].is_(None)), together).subquery()

    def _within(self, at: sa.ColumnElement[Any], first: date, end: date) -> sa.ColumnElement[bool]:
        return (at >= self._midnight(first)) & (at < self._midnight(end))

    def _midnight(self, day: date) -> date:
        return datetime.combine(day, time(), self.extent.zone) if self.extent and self.extent.zone else day

    def _day(self, at: object) -> date:
        if isinstance(at, datetime) and at.tzinfo:
            return at.astimezone(self._zone).date()
        return date.fromisoformat(str(at)[:10])


def _text(value: object) -> str | None:
    match value:
        case None | str():
            return value
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat()
        case Decimal():
            return f"{value:f}"
        case float():
            return float_text(value, 2.0**53)
        case bytes() | memoryview():
            return value.hex()
        case list() | dict():
            return json.dumps(value, default=str)
    return str(value)


def _url(source: SqlSource) -> sa.URL:
    text = source.url.get_secret_value()
    try:
        url = None if SPLIT_PASSWORD.search(text) else sa.make_url(text)
    except ArgumentError, ValueError:
        url = None
    if url is None:
        raise NightfillError(
            "Its url is not a SQLAlchemy address. Write it as DIALECT://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with special characters percent-encoded."
        )
    return url.set(drivername="postgresql+psycopg2") if url.drivername in {"postgresql", "postgres"} else url


def _without_secrets(text: str, url: sa.URL) -> str:
    given = (values for name, values in url.normalized_query.items() if SECRET_PARAMETER.search(name))
    for secret in filter(None, [url.password, *(value for values in given for value in values)]):
        text = text.replace(secret, "***")
    return redact(text)
