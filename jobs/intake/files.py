"""The part of ingest that runs on Spark's workers: files in, typed Parquet and a report on each file out."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from nightfill.jobs.intake.inbox import Arrival
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.storage.deliveries import Delivery
from nightfill.storage.schemas import DESCRIPTIONS, EVENTS, REJECTED

# `rank` is the file's place in the queue: of an event's copies, the one with the lowest is the first.
STAGED_EVENTS = EVENTS.remove(EVENTS.get_field_index("first_copy")).append(pa.field("rank", pa.int32()))
STAGED = {"events": STAGED_EVENTS, "descriptions": DESCRIPTIONS, "rejected": REJECTED}
ROWS_PER_GROUP, ROWS_DESCRIBED_AT_ONCE = 250_000, 1_000_000


class Report(BaseModel):
    rank: int
    delivery: Delivery
    warnings: list[str]
    has_emails: bool
    folder: Path  # holds <table>.parquet, with the rows of failed files still in it


class _Writer:
    """Gathers small files' rows into row groups of a useful size."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.schema, self.file = schema, pq.ParquetWriter(path, schema)
        self.waiting: list[pa.Table] = []
        self.rows = 0

    def add(self, rows: pa.Table) -> None:
        given = set(rows.column_names)
        columns = [rows[f.name] if f.name in given else pa.nulls(len(rows), f.type) for f in self.schema]
        self.waiting.append(pa.table(columns, self.schema))
        self.rows += len(rows)
        if self.rows >= ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        if self.rows:
            self.file.write_table(pa.concat_tables(self.waiting))
        self.waiting, self.rows = [], 0

    def close(self) -> None:
        self.flush()
        self.file.close()


def stage(arrivals: list[tuple[int, Arrival]], context: ReadOptions, staging: Path) -> list[Report]:
    folder = staging / uuid.uuid4().hex  # a task that is tried again leaves its first attempt aside
    folder.mkdir()
    with ExitStack() as stack:
        writers = {table: _Writer(folder / f"{table}.parquet", schema) for table, schema in STAGED.items()}
        for writer in writers.values():
            stack.callback(writer.close)
        return [_stage_file(rank, arrival, context, writers, folder) for rank, arrival in arrivals]


def _stage_file(
    rank: int, arrival: Arrival, context: ReadOptions, writers: dict[str, _Writer], folder: Path
) -> Report:
    delivery = arrival.delivery.model_copy()
    reading = FileReader(arrival.file, arrival.layout, context)
    days: set[date] = set()
    for table, rows in _tables(reading, delivery.is_catalog):
        if table == "events":
            days.update(pc.unique(rows["day"]).to_pylist())
            rows = rows.append_column("rank", pa.repeat(pa.scalar(rank, pa.int32()), len(rows)))
        writers[table].add(rows.append_column("file_id", pa.repeat(delivery.file_id, len(rows))))
    if reading.error:
        delivery.status, delivery.error = "failed", reading.error
        return Report(rank=rank, delivery=delivery, warnings=[], has_emails=False, folder=folder)
    delivery.rows_read, delivery.kept = reading.rows_read, reading.good
    delivery.filtered, delivery.rejected = reading.filtered.total(), reading.rejected.total()
    delivery.filtered_by_reason = dict(reading.filtered.most_common())
    delivery.first_day, delivery.last_day = min(days, default=None), max(days, default=None)
    warnings, has_emails = reading.warnings(), reading.has_emails
    return Report(rank=rank, delivery=delivery, warnings=warnings, has_emails=has_emails, folder=folder)


def _tables(reading: FileReader, is_catalog: bool) -> Iterator[tuple[str, pa.Table]]:
    said: list[pa.Table] = []
    for rows, rejected in reading.batches():
        if rejected is not None:
            yield "rejected", rejected
        if is_catalog:
            yield "descriptions", rows
            continue
        yield "events", rows
        said.append(rows.select(["item_id", "title", "category", "day", "occurred_at"]))
        if sum(map(len, said)) >= ROWS_DESCRIBED_AT_ONCE:
            yield "descriptions", _descriptions(pa.concat_tables(said))
            said = []
    if said:
        yield "descriptions", _descriptions(pa.concat_tables(said))


def _descriptions(said: pa.Table) -> pa.Table:
    """An item's texts of each day. Of its mentions with no text, only the first day matters."""
    has_text = pc.or_(said["title"].is_valid(), said["category"].is_valid())
    said = said.append_column("text_day", pc.if_else(has_text, said["day"], None))
    groups = said.group_by(["item_id", "title", "category", "text_day"], use_threads=False)
    found = groups.aggregate([("day", "min"), ("occurred_at", "max")])
    return found.rename_columns({"day_min": "day", "occurred_at_max": "stated_at"})
