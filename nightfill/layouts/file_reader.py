"""Reading one file with a layout. Ingest and `validate` both go through here; it needs no Spark."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.layouts.blocks import SEEMS_CUT_OFF
from nightfill.layouts.columns import as_spelled, matching
from nightfill.layouts.extract import extract
from nightfill.layouts.formats import read_blocks
from nightfill.layouts.layout import CatalogLayout, LogLayout
from nightfill.layouts.orders import fill_from_order
from nightfill.layouts.row_checks import CheckedRows, ReadOptions, check_catalog_rows, check_log_rows
from nightfill.layouts.truncation import last_cell_is_cut
from nightfill.storage.emails import redact
from nightfill.storage.erasures import REASON

NAMED_EVENTS = 20  # unknown event names that get a count of their own
FORMATTED_NUMBER = "^(\\d+\\.0|\\d{1,3}([, \u00a0\u202f]\\d{3})+)$"
BLANK_LIKE = pa.array(["nan", "NaN", "None", "none", "NA", "N/A", "n/a", "#N/A", "guest", "anonymous"])


@dataclass
class FileReader:
    """One pass over a file. Its rows count only if `error` is still None at the end."""

    path: Path
    layout: LogLayout | CatalogLayout
    options: ReadOptions
    error: str | None = None
    names: set[str] = field(default_factory=set)
    records: int = 0
    good: int = 0
    filtered: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    examples: dict[str, dict[str, Any]] = field(default_factory=dict)  # the first reject for each reason
    unknown_events: Counter[str] = field(default_factory=Counter)
    known_events: int = 0
    has_emails: bool = False
    formatted_id: str | None = None
    blank_like_id: str | None = None
    complete: bool = False

    @property
    def rows_read(self) -> int:
        return self.good + self.filtered.total() + self.rejected.total()

    def batches(self, max_blocks: int | None = None) -> Iterator[tuple[pa.Table, pa.Table | None]]:
        """The good rows and the rejected rows of each block."""
        try:
            for rows in self._rows(max_blocks):
                if isinstance(self.layout, CatalogLayout):
                    checked = check_catalog_rows(rows, self.layout)
                else:
                    checked = check_log_rows(rows, self.layout, self.options)
                rejected = checked.rejected()
                self._count(checked, rejected)
                yield checked.rows, rejected
            self._refuse_if_mostly_bad()
        except NightfillError as error:
            self.error = redact(str(error))
        except (pa.ArrowException, ValueError, OverflowError) as error:
            self.error = redact(
                f"A column or a filter cannot be used ({error}). Correct it, or its [input] settings."
            )

    def warnings(self) -> list[str]:
        """What loads, but may not be what the user means."""
        found = [f"Rejected {count:,} row(s): {reason}." for reason, count in self.rejected.most_common(3)]
        if self.unknown_events:
            found.append(
                f"Unknown event names are left out: {self._unknown_names()}. Map them under `events`."
            )
        if self.formatted_id:
            found.append(
                f"Ids of the form {self.formatted_id!r} look like formatted numbers, and stay as written. "
                "Export ids as text, or set `whole_number_ids` to read 12.0 as 12."
            )
        if self.blank_like_id:
            found.append(
                f"The user id {self.blank_like_id!r} is kept as one shopper. "
                "If it stands for no shopper, list it under `placeholders`."
            )
        if self.rows_read and not self.good:
            found.append("Every row is filtered. Check the reasons with `nightfill validate`.")
        if (
            isinstance(self.layout, LogLayout)
            and self.layout.event
            and not as_spelled(self.layout.event, self.names)
        ):
            found += [
                f"The column {name!r} is not read, so every row is a purchase. To read it, set `event`."
                for guess in ("event_type", "event_name", "action")
                for name in matching(guess, self.names)
            ]
        return [redact(warning) for warning in found]

    def _rows(self, max_blocks: int | None) -> Iterator[pa.Table]:
        tables = self._extracted(max_blocks)
        if isinstance(self.layout, LogLayout) and self.layout.fill_from_order:
            if whole_file := list(tables):
                yield fill_from_order(pa.concat_tables(whole_file), self.layout)
        else:
            yield from tables

    def _extracted(self, max_blocks: int | None) -> Iterator[pa.Table]:
        blocks = read_blocks(self.path, self.layout)
        for block in islice(blocks, max_blocks):
            rows = extract(block, self.layout)
            rows = rows.set_column(0, "record", pc.add(rows["record"], self.records + 1))
            self.names.update(block.names)
            self.records += len(block.records)
            yield rows
            layout = self.layout
            if (
                block.open_ended
                and isinstance(layout, LogLayout)
                and last_cell_is_cut(rows, layout, block.names)
            ):
                raise NightfillError(SEEMS_CUT_OFF)
        self.complete = next(blocks, None) is None

    def _count(self, checked: CheckedRows, rejected: pa.Table | None) -> None:
        self.good += len(checked.rows)
        self.filtered += checked.filtered
        self.known_events += checked.known_events
        self.has_emails |= checked.has_emails
        for name, count in checked.unknown_events.most_common():
            if name in self.unknown_events or len(self.unknown_events) < NAMED_EVENTS:
                self.unknown_events[name] += count
                self.filtered[f"unknown event {name[:40]!r}"] += count
            else:
                self.filtered["other unknown events"] += count
        users = checked["user_id"]
        ids = pa.concat_arrays([users, checked["item_id"]])
        if formatted := ids.filter(pc.match_substring_regex(ids, FORMATTED_NUMBER)):
            self.formatted_id = re.sub("[1-9]", "1", formatted[0].as_py())  # logs hold no shopper's id
        if blank_like := users.filter(pc.is_in(users, BLANK_LIKE)):
            self.blank_like_id = blank_like[0].as_py()
        if rejected is None:
            return
        for row in pc.value_counts(rejected["reason"]).to_pylist():
            reason = row["values"]
            self.rejected[reason] += row["counts"]
            self.examples.setdefault(reason, rejected.filter(pc.field("reason") == reason)[:1].to_pylist()[0])

    def _refuse_if_mostly_bad(self) -> None:
        if self.rejected.total() > self.good + self.filtered[REASON]:
            reason = self.rejected.most_common(1)[0][0]
            example = self.examples[reason]
            time = f", time {example['timestamp']!r}" if example["timestamp"] else ""
            raise NightfillError(
                f"{self.rejected.total():,} of its {self.rows_read:,} rows are broken, most often: {reason}; "
                f"first in record {example['record']}{time}. Correct the file or its [input] settings."
            )
        if self.unknown_events and not self.known_events + self.filtered[REASON]:
            raise NightfillError(
                f"None of its event names is known: {self._unknown_names()}. Map them to view, cart or "
                'purchase in its [input] settings, such as events = { click = "view" }.'
            )

    def _unknown_names(self) -> str:
        return ", ".join(repr(name[:40]) for name, _ in self.unknown_events.most_common(8))
