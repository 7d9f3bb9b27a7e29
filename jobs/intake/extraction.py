"""Taking pieces from the SQL sources: what is new or has changed, and what is to be read again."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyarrow import csv

from nightfill.database.source import Log, Query, reading
from nightfill.errors import BucketError, NightfillError
from nightfill.home import Home
from nightfill.jobs.intake.moved_orders import pieces_left
from nightfill.jobs.intake.pieces import Piece
from nightfill.layouts.sql_source import PREFIX
from nightfill.storage.commit import Watermark
from nightfill.storage.deliveries import Delivery, Signature
from nightfill.storage.transaction import ParquetFile, Transaction

UNDATED = "undated"


@contextmanager
def extracted(
    home: Home, lake: Transaction, again: Sequence[Delivery] = (), span: tuple[date, date] | None = None
) -> Iterator[list[Piece]]:
    """With the pieces of the deliveries `again`, and of the days in `span`.

    The watermarks move in the lake's own commit, so a step that dies skips no row.
    """
    if not home.settings.input.sql:
        yield []
        return
    with lake.store.scratch() as folder:
        sources = [_Extraction(home, name, folder) for name in home.settings.input.sql]
        yield [piece for source in sources for piece in source.take(lake, again, span)]
    latest = {d.path: d.digest for d in lake.deliveries if d.status != "failed"}
    for source, day in ((source, source.watermark) for source in sources if source.watermark):
        owed = _days(piece.path for piece in source.pieces if latest.get(piece.path) != piece.digest)
        lake.commit.watermarks[source.name] = Watermark(day=day, basis=source.basis, owed=sorted(owed))


def _days(paths: Iterable[str]) -> set[date]:
    return set(map(date.fromisoformat, {path.partition("/")[2] for path in paths} - {"", UNDATED}))


class _Extraction:
    def __init__(self, home: Home, name: str, folder: str) -> None:
        self.home, self.name, self.folder = home, name, folder
        self.path, self.source = PREFIX + self.name, self.home.settings.input.sql[self.name]
        self.layout = self.home.settings.input.sql_layout(self.name)
        self.pieces: list[Piece] = []
        self.watermark: date | None = None
        made_of = (self.source.query, self.source.watermark, self.home.settings.shop.timezone)
        self.basis = hashlib.sha256(repr(made_of).encode()).hexdigest()[:16]

    def take(
        self, lake: Transaction, again: Sequence[Delivery], span: tuple[date, date] | None
    ) -> list[Piece]:
        """A source that cannot be read is a failed delivery, and holds back no other."""
        wanted = [d for d in again if d.path.partition("/")[0] == self.path]
        try:
            with reading(self.source) as connection:
                query = Query(connection, self.source, self.layout)
                if self.source.kind == "catalog":
                    self.pieces = [self._piece(self.path, query.whole())]
                else:
                    self._take_log(query, lake, wanted, span)
        except BucketError:
            raise
        except NightfillError as error:
            if wanted:
                raise NightfillError(f"{self.path} cannot be read again. {error}") from None
            self.pieces = [self._piece(self.path, pa.table({"error": [str(error)]}), str(error))]
        return self.pieces

    def _take_log(
        self, query: Query, lake: Transaction, wanted: list[Delivery], span: tuple[date, date] | None
    ) -> None:
        log = Log(query, ZoneInfo(self.home.settings.shop.timezone), self.home.today())
        known, days = lake.commit.watermarks.get(self.name), _days(d.path for d in wanted)
        if extent := log.extent:
            if known and known.basis == self.basis:
                days |= {*known.owed, *log.days_changed(known.day - timedelta(self.source.look_back_days))}
            else:
                span = extent.first, extent.last
            if span:
                first, last = max(span[0], extent.first), min(span[1], extent.last)
                days |= {first + timedelta(number) for number in range((last - first).days + 1)}
            self._take_days(log, days)
        left = pieces_left(self.home, lake, self.path, self.pieces)
        self._take_days(log, _days(left) - days)
        if rows := log.undated():
            self.pieces.append(self._piece(f"{self.path}/{UNDATED}", rows))
        # A day with no rows keeps its events, unless they have all moved to other days.
        empty = {path for path, is_vacated in left.items() if is_vacated}
        empty |= {d.path for d in wanted if d.is_loaded_log and not d.rows_read}
        empty -= {piece.path for piece in self.pieces}
        self.pieces += [self._piece(path, query.table([])) for path in sorted(empty)]
        self.watermark = extent.watermark if extent else None

    def _take_days(self, log: Log, days: set[date]) -> None:
        self.pieces += [self._piece(f"{self.path}/{day}", rows) for day, rows in log.days(days)]

    def _piece(self, path: str, rows: pa.Table, error: str | None = None) -> Piece:
        name, text = f"{self.folder}/{uuid.uuid4().hex}.parquet", pa.BufferOutputStream()
        with closing(ParquetFile(self.home.store, name, rows.schema)) as file:
            file.add(rows)
        csv.write_csv(rows, text)  # Parquet's bytes would change with the library's version
        content = text.getvalue()
        digest = hashlib.sha256(content).hexdigest()
        signature = Signature(content.size, 0, int(digest[:15], 16))
        return Piece(self.home.root / name, path, str(signature), self.layout, error, digest=digest)
