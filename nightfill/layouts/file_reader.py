"""Reading one file with a layout. Ingest and `validate` both go through here; it needs no Spark."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import BucketError, NightfillError
from nightfill.layouts.advice import NeedsSettings
from nightfill.layouts.blocks import SEEMS_CUT_OFF, Block
from nightfill.layouts.catalog_rows import check_catalog_rows
from nightfill.layouts.columns import missing
from nightfill.layouts.extract import extract, with_column
from nightfill.layouts.facts import SourceFacts, date_orders, infer, order_votes, readable_rows
from nightfill.layouts.file_checks import check_block, check_file
from nightfill.layouts.formats import read_blocks
from nightfill.layouts.layout import CatalogLayout, LogLayout
from nightfill.layouts.log_rows import check_log_rows
from nightfill.layouts.orders import fill_from_order
from nightfill.layouts.presets import platform_catalog
from nightfill.layouts.proposals import SAMPLE_RECORDS, missing_columns
from nightfill.layouts.row_checks import CheckedRows, ReadOptions
from nightfill.layouts.tally import Tally
from nightfill.layouts.truncation import last_cell_is_cut
from nightfill.storage.address import Address
from nightfill.storage.emails import redact


@dataclass
class FileReader(Tally):
    """One pass over a file. Its rows and its facts count only if `error` is still None at the end."""

    path: Address
    layout: LogLayout | CatalogLayout
    options: ReadOptions
    error: str | None = None
    advice: dict[str, Any] = field(default_factory=dict)  # the settings that would get past the error
    facts: SourceFacts = field(default_factory=SourceFacts)  # its source's, with what this file adds
    complete: bool = False
    _first_records: Block | None = None

    def batches(self, max_blocks: int | None = None) -> Iterator[tuple[pa.Table, pa.Table | None]]:
        """The good rows and the rejected rows of each block."""
        try:
            self._prepare()
            ahead = readable_rows([self.path], self.layout)  # read only to find the order of its dates
            for rows in self._rows(max_blocks):
                checked = self._check(rows, ahead)
                rejected = checked.rejected()
                self.add(checked, rejected)
                yield checked.rows, rejected
            self._require_keys()
            check_file(self.layout, self, self.facts)
        except BucketError:
            raise
        except NeedsSettings as error:
            self.error, self.advice = redact(error.explain(self.layout.TABLE)), error.settings
        except NightfillError as error:
            self.error = redact(str(error))
        except (pa.ArrowException, ValueError, OverflowError) as error:
            self.error = redact(
                f"A column or a filter cannot be used ({error}). Correct the file or its settings."
            )

    def warnings(self) -> list[str]:
        """What loads, but may not be what the user means."""
        found = [f"Rejected {count:,} row(s): {reason}." for reason, count in self.rejected.most_common(3)]
        if self.unknown_events:
            found.append(
                f"Unknown event names are left out: {self.unknown_names()}. Map them under `events`."
            )
        found += [
            f"In {count:,} row(s), {role} is unreadable, so it is null. If it is like 1,234, set `decimal`."
            for role, count in self.unreadable.items()
        ]
        if self.formatted_id:
            found.append(
                f"Ids of the form {self.formatted_id!r} look like formatted numbers, and stay as written. "
                "Export ids as text."
            )
        if self.left_out:
            found.append(
                f"These parts of it hold no such table, and are not read: {sorted(self.left_out)[:8]}."
            )
        if self.rows_read and not self.good:
            found.append("Every row is filtered. Check the reasons with `nightfill validate`.")
        return [redact(warning) for warning in found]

    def _prepare(self) -> None:
        if isinstance(self.layout, LogLayout):
            self.facts = self.options.facts.get(self.layout.facts_key(), self.facts)
        elif first := next(read_blocks(self.path, self.layout), None):
            self.layout = platform_catalog(self.layout, first.names)

    def _check(self, rows: pa.Table, ahead: Iterator[pa.Table]) -> CheckedRows:
        if isinstance(self.layout, CatalogLayout):
            return check_catalog_rows(rows, self.layout, self.names)
        self.facts = infer(self.facts, rows, ahead, self.layout)
        if date_orders(self.layout, self.facts):
            self.order_votes += order_votes(rows["timestamp"])
        check_block(rows, self.layout, self, self.facts)
        return check_log_rows(rows, self.layout, self.options, self.facts)

    def _rows(self, max_blocks: int | None) -> Iterator[pa.Table]:
        """A block at a time, or the whole file at once where rows take values from each other."""
        tables, layout = self._extracted(max_blocks), self.layout
        if not (layout.fill_from_order if isinstance(layout, LogLayout) else layout.from_product):
            yield from tables
        elif whole_file := list(tables):
            rows = pa.concat_tables(whole_file)
            yield fill_from_order(rows, layout) if isinstance(layout, LogLayout) else rows

    def _extracted(self, max_blocks: int | None) -> Iterator[pa.Table]:
        layout = self.layout
        blocks = read_blocks(self.path, layout)
        for block in islice(blocks, max_blocks):
            self.names.update(block.names)
            self.left_out.update(block.left_out)
            if isinstance(block.records, list):
                self._first_records = self._first_records or replace(
                    block, records=block.records[:SAMPLE_RECORDS]
                )
            elif roles := missing(layout, block.names):
                raise missing_columns(layout, block, roles)
            rows = extract(block, layout)
            rows = with_column(rows, "record", pc.add(rows["record"], self.records + 1))
            self.records += len(block.records)
            if (
                block.open_ended
                and isinstance(layout, LogLayout)
                and last_cell_is_cut(rows, layout, block.names)
            ):
                raise NightfillError(SEEMS_CUT_OFF)
            yield rows
        self.complete = next(blocks, None) is None

    def _require_keys(self) -> None:
        """Records name only the fields that they have, so page views alone may name no shopper or item."""
        roles = missing(self.layout, self.names)
        nothing_wanted = not (self.need_ids or self.unknown_events or self.rejected)
        excused = nothing_wanted and set(roles) <= {"user_id", "item_id", "event"}
        if self._first_records and self.records and roles and not excused:
            raise missing_columns(self.layout, self._first_records, roles)
