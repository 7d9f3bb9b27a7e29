"""What became of a file's rows."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.layout import DateOrder
from nightfill.layouts.row_checks import CheckedRows
from nightfill.storage.erasures import Login

NAMED_EVENTS = 20  # unknown event names that get a count of their own
SAMPLE_IDS = 200  # of each block, in which formatted numbers are looked for
FORMATTED_NUMBER = "^(\\d+\\.0|\\d{1,3}([, \u00a0\u202f]\\d{3})+)$"


@dataclass(kw_only=True)
class Tally:
    names: set[str] = field(default_factory=set)  # the file's columns
    left_out: set[str] = field(default_factory=set)  # sheets and archive members
    records: int = 0
    good: int = 0
    filtered: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    examples: dict[str, dict[str, Any]] = field(default_factory=dict)  # the first reject for each reason
    unknown_events: Counter[str] = field(default_factory=Counter)
    known_events: int = 0
    need_ids: int = 0
    lacking: Counter[str] = field(default_factory=Counter)
    unreadable: Counter[str] = field(default_factory=Counter)
    order_votes: Counter[tuple[str, DateOrder]] = field(default_factory=Counter)
    has_emails: bool = False
    erased_logins: set[Login] = field(default_factory=set)
    formatted_id: str | None = None

    @property
    def rows_read(self) -> int:
        return self.good + self.filtered.total() + self.rejected.total()

    def add(self, checked: CheckedRows, rejected: pa.Table | None) -> None:
        self.good += len(checked.rows)
        self.filtered += checked.filtered
        self.known_events += checked.known_events
        self.need_ids += checked.need_ids
        self.lacking += checked.lacking
        self.unreadable += checked.unreadable
        self.has_emails |= checked.has_emails
        self.erased_logins |= checked.erased_logins
        for name, count in checked.unknown_events.most_common():
            if name in self.unknown_events or len(self.unknown_events) < NAMED_EVENTS:
                self.unknown_events[name] += count
                self.filtered[f"unknown event {name[:40]!r}"] += count
            else:
                self.filtered["other unknown events"] += count
        ids = pa.concat_arrays([checked[role][:SAMPLE_IDS] for role in ("user_id", "item_id")])
        if formatted := ids.filter(pc.match_substring_regex(ids, FORMATTED_NUMBER)):
            self.formatted_id = re.sub("[1-9]", "1", formatted[0].as_py())  # logs hold no shopper's id
        if rejected is None:
            return
        for row in pc.value_counts(rejected["reason"]).to_pylist():
            reason = row["values"]
            self.rejected[reason] += row["counts"]
            self.examples.setdefault(reason, rejected.filter(pc.field("reason") == reason)[:1].to_pylist()[0])

    def unknown_names(self) -> str:
        return ", ".join(repr(name[:40]) for name, _ in self.unknown_events.most_common(8))
