"""The part of ingest that Spark's workers can run: files in, typed Parquet out."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.jobs.intake.survey import UnreadDelivery
from nightfill.layouts.extract import with_column
from nightfill.layouts.facts import SourceFacts
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.storage.deliveries import Delivery
from nightfill.storage.erasures import Login
from nightfill.storage.schemas import DECIMALS, DESCRIPTIONS, EVENTS, KINDS, REJECTED, REVERSALS
from nightfill.storage.store import Store
from nightfill.storage.transaction import ParquetFile

# In place of a number, a staged row has its delivery's place among all deliveries.
PLACE = pa.field("place", pa.int32())
STAGED = {"events": EVENTS.set(0, PLACE), "descriptions": DESCRIPTIONS.set(0, PLACE), "rejected": REJECTED}
TEXTS = ("title", "category", "product_id")
ROWS_DESCRIBED_AT_ONCE = 1_000_000


@dataclass
class StagedDelivery:
    place: int
    delivery: Delivery
    folder: str  # holds <table>.parquet, with the rows of failed files still in it
    warnings: list[str] = field(default_factory=list)
    has_emails: bool = False
    erased_logins: set[Login] = field(default_factory=set)
    facts: SourceFacts = field(default_factory=SourceFacts)


def stage(
    queue: list[tuple[int, UnreadDelivery]], options: ReadOptions, store: Store, scratch: str
) -> list[StagedDelivery]:
    folder = store.make_folder(f"{scratch}/{uuid.uuid4().hex}")  # a task that is tried again starts anew
    with ExitStack() as stack:
        files = {
            table: stack.enter_context(closing(ParquetFile(store, f"{folder}/{table}.parquet", schema)))
            for table, schema in STAGED.items()
        }
        return [
            _stage(StagedDelivery(place, unread.delivery, folder), unread, options, files)
            for place, unread in queue
        ]


def _stage(
    staged: StagedDelivery, unread: UnreadDelivery, options: ReadOptions, files: dict[str, ParquetFile]
) -> StagedDelivery:
    delivery, file = unread
    reader = FileReader(file.location, file.layout, options)
    days: set[date] = set()
    for table, rows in () if file.error else _tables(reader, delivery.is_catalog):
        if table == "events":
            days.update(pc.unique(rows["day"]).to_pylist())
        label = pa.scalar(delivery.file_id) if table == "rejected" else pa.scalar(staged.place, PLACE.type)
        files[table].add(rows.append_column(STAGED[table].field(0), pa.repeat(label, len(rows))))
    if error := file.error or reader.error:
        delivery.status, delivery.error = "failed", error
        return staged
    delivery.status, delivery.error, delivery.grew = "loaded", None, file.has_changed()
    delivery.rows_read, delivery.kept = reader.rows_read, reader.good
    delivery.filtered, delivery.rejected = reader.filtered.total(), reader.rejected.total()
    delivery.filtered_by_reason = dict(reader.filtered.most_common())
    delivery.first_day, delivery.last_day = min(days, default=None), max(days, default=None)
    staged.warnings, staged.has_emails, staged.facts = reader.warnings(), reader.has_emails, reader.facts
    staged.erased_logins = reader.erased_logins
    return staged


def _tables(reader: FileReader, is_catalog: bool) -> Iterator[tuple[str, pa.Table]]:
    said: list[pa.Table] = []
    for rows, rejected in reader.batches():
        if rejected is not None:
            yield "rejected", rejected
        if is_catalog:
            yield "descriptions", rows
            continue
        yield "events", _with_amounts_on_lines_only(rows)
        said.append(
            rows.select(["item_id", *TEXTS, "day", "occurred_at"]).filter(
                pc.is_in(rows["event"], pa.array(KINDS))
            )
        )
        if sum(map(len, said)) >= ROWS_DESCRIBED_AT_ONCE:
            yield "descriptions", _descriptions(pa.concat_tables(said))
            said = []
    if said:
        yield "descriptions", _descriptions(pa.concat_tables(said))


def _with_amounts_on_lines_only(rows: pa.Table) -> pa.Table:
    """A view is the same event at any price."""
    is_line = pc.is_in(rows["event"], pa.array(["purchase", *REVERSALS]))
    for name in ("quantity", "price", "currency"):
        values = rows[name] if name == "currency" else pc.round(rows[name], DECIMALS)
        rows = with_column(rows, name, pc.if_else(is_line, values, None))
    return rows


def _descriptions(said: pa.Table) -> pa.Table:
    """An item's texts of each day. Of its mentions with no text, only the first day matters."""
    has_text = pc.or_(said["title"].is_valid(), said["category"].is_valid())
    said = said.append_column("text_day", pc.if_else(has_text, said["day"], None))
    said = said.append_column("text_at", pc.if_else(has_text, said["occurred_at"], None))
    groups = said.group_by(["item_id", *TEXTS, "text_day"], use_threads=False)
    found = groups.aggregate([("day", "min"), ("text_at", "max"), ("text_at", "count")])
    return found.rename_columns({"day_min": "day", "text_at_max": "stated_at", "text_at_count": "lines"})
