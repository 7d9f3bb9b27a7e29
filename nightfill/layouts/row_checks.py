"""Deciding, for each row, whether it is kept, filtered or rejected, and giving the kept ones their types."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.blocks import MAX_ID, MAX_TEXT
from nightfill.layouts.extract import NO_TEXT, NOT_A_VALUE, map_distinct
from nightfill.layouts.layout import WHOLE_NUMBER, CatalogLayout, Layout, LogLayout
from nightfill.layouts.times import DAY_OR_MONTH_FIRST, days_of, parse_times
from nightfill.storage.emails import HIDDEN, holds_email, is_email, redact, redact_column, stored_id
from nightfill.storage.erasures import REASON, Erased

EARLIEST = date(1990, 1, 1)
UNREADABLE_TIME = "impossible or unreadable time (other formats need `time_format`)"
AMBIGUOUS_DATE = "date could be day-first or month-first (set `time_format`, such as %d/%m/%Y %H:%M)"
AVAILABLE = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}


@dataclass(frozen=True)
class ReadOptions:
    """What reading a file needs to know of the home."""

    timezone: str
    today: date
    key: bytes | None = field(repr=False)  # None: emails stay readable
    erased: Erased = field(default_factory=Erased)


class CheckedRows:
    """A block's rows, less those that checks have filtered or rejected. The first failure is the reason."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows
        self.filtered: Counter[str] = Counter()
        self.unknown_events: Counter[str] = Counter()
        self.known_events = 0
        self.has_emails = False
        self._rejected: list[pa.Table] = []

    def __getitem__(self, name: str) -> pa.Array:
        column = self.rows[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def __setitem__(self, name: str, values: pa.Array) -> None:
        at = self.rows.schema.get_field_index(name)
        self.rows = (
            self.rows.append_column(name, values) if at < 0 else self.rows.set_column(at, name, values)
        )

    def filled(self, *names: str) -> list[str]:
        """The columns that hold any value. Passing over the others is much of a small file's time."""
        return [name for name in names if self.rows[name].null_count < len(self.rows)]

    def filter(self, where: pa.Array, reason: str) -> None:
        self.filtered += Counter({reason: len(self.remove(where))})

    def reject(self, where: pa.Array, reason: str) -> None:
        if rows := self.remove(where):
            time = pc.if_else(pc.match_substring(rows["timestamp"], "@"), HIDDEN, rows["timestamp"])
            cells = {"user_id": rows["user_id"], "item_id": redact_column(rows["item_id"]), "timestamp": time}
            shown = {name: _printable(text) for name, text in cells.items()}
            self._rejected.append(
                pa.table({"record": rows["record"], "reason": [reason] * len(rows), **shown})
            )

    def rejected(self) -> pa.Table | None:
        return pa.concat_tables(self._rejected).sort_by("record") if self._rejected else None

    def remove(self, where: pa.Array) -> pa.Table:
        if not where.true_count:
            return self.rows[:0]
        where = where.fill_null(False)
        removed, self.rows = self.rows.filter(where), self.rows.filter(pc.invert(where))
        return removed


def check_log_rows(rows: pa.Table, layout: LogLayout, options: ReadOptions) -> CheckedRows:
    checked = CheckedRows(rows)
    # First of all, since a rejected row would keep the id: as written, as stored, and as the layout reads it.
    _pseudonymise(checked, options)
    _filter_erased(checked, options.erased)
    checked["user_id"] = _ids(checked["user_id"], layout)
    if layout.whole_number_ids:
        _filter_erased(checked, options.erased)
    _reject_broken(checked)
    _apply_filters(checked, layout)
    _name_kinds(checked, layout)
    for role in checked.filled("item_id", "order_id"):
        checked[role] = _ids(checked[role], layout)
    checked.filter(checked["user_id"].is_null(), "no shopper")
    (checked.filter if layout.lines_without_item == "filter" else checked.reject)(
        checked["item_id"].is_null(), "no item"
    )
    for role in checked.filled("user_id", "item_id", "order_id"):
        _check_ids(checked, role)
    _read_times(checked, layout, options)
    _tidy_descriptions(checked, layout)
    return checked


def check_catalog_rows(rows: pa.Table, layout: CatalogLayout) -> CheckedRows:
    checked = CheckedRows(rows)
    checked["user_id"] = checked["timestamp"] = pa.nulls(len(rows), pa.string())
    _reject_broken(checked)
    checked["item_id"] = _ids(checked["item_id"], layout)
    checked.reject(checked["item_id"].is_null(), "no item")
    _check_ids(checked, "item_id")
    checked["stated"] = checked["available"].is_valid()
    checked["available"] = map_distinct(
        checked["available"], lambda text: AVAILABLE.get(text.lower()), pa.bool_()
    )
    checked.reject(
        pc.and_(checked["stated"], checked["available"].is_null()), "available is not true or false"
    )
    _tidy_descriptions(checked, layout)
    return checked


def _pseudonymise(checked: CheckedRows, options: ReadOptions) -> None:
    if pc.match_substring(checked["user_id"], "@").true_count:
        checked.has_emails = True
        _filter_erased(checked, options.erased)
        checked["user_id"] = map_distinct(
            checked["user_id"], lambda user: stored_id(user, options.key), pa.string()
        )


def _filter_erased(checked: CheckedRows, erased: Erased) -> None:
    if theirs := erased.among(checked["user_id"]):
        checked.filter(pc.is_in(checked["user_id"], theirs), REASON)


def _reject_broken(checked: CheckedRows) -> None:
    for reason in pc.unique(checked["broken"].drop_null()).to_pylist():
        checked.reject(pc.equal(checked["broken"], reason), reason)


def _reject_nested(checked: CheckedRows, role: str) -> None:
    reason = f"{role} is a list, an object or broken JSON (give a path into it, or set `expand`)"
    checked.reject(pc.equal(checked[role], NOT_A_VALUE), reason)


def _apply_filters(checked: CheckedRows, layout: LogLayout) -> None:
    for role, rule in layout.filter_roles().items():
        text = checked[role] if rule.optional else checked[role].fill_null("")
        found = pc.match_substring_regex(text, rule.pattern, ignore_case=True)
        checked.filter(found if rule.unless is None else pc.invert(found), rule.reason)


def _name_kinds(checked: CheckedRows, layout: LogLayout) -> None:
    _reject_nested(checked, "event")
    kinds = {_fold(name): kind for name, kind in layout.events.items()}
    if "event" not in layout.required():
        kinds[""] = "purchase"
    checked["name"] = map_distinct(checked["event"].fill_null(""), _fold, pa.string())
    checked["event"] = map_distinct(checked["name"], kinds.get, pa.string())
    for name, count in _count(checked.remove(checked["event"].is_null())["name"]).items():
        checked.unknown_events[HIDDEN if is_email(name) else name] += count
    checked.known_events = len(checked.rows)
    for name, count in _count(checked.remove(pc.equal(checked["event"], "skip"))["name"]).items():
        checked.filtered[f"event {name}" if name else "no event name"] += count


def _ids(text: pa.Array, layout: Layout) -> pa.Array:
    if layout.whole_number_ids:
        text = pc.replace_substring_regex(text, WHOLE_NUMBER, r"\1")
    return _without_placeholders(text, layout)


def _without_placeholders(text: pa.Array, layout: Layout) -> pa.Array:
    placeholders = pa.array([value.lower() for value in layout.placeholders], pa.string())
    return pc.if_else(pc.is_in(pc.utf8_lower(text), placeholders), NO_TEXT, text)


def _check_ids(checked: CheckedRows, role: str) -> None:
    checked.reject(
        pc.greater(pc.utf8_length(checked[role]), MAX_ID), f"{role} is longer than {MAX_ID} characters"
    )
    if pc.match_substring(checked[role], "\0").true_count:
        _reject_nested(checked, role)
        checked.reject(pc.match_substring(checked[role], "\0"), f"NUL in {role}")
    if role != "user_id":
        checked.reject(holds_email(checked[role]), f"{role} holds an email address")
    if pc.match_substring(checked[role], "+").true_count:
        rounded = pc.match_substring_regex(checked[role], r"^\d(\.\d+)?[eE]\+\d+$")
        checked.reject(rounded, f"{role} was rounded to a number such as 1.2E+15 (export it as text)")


def _read_times(checked: CheckedRows, layout: LogLayout, options: ReadOptions) -> None:
    checked.reject(checked["timestamp"].is_null(), "no time")
    zone = layout.timezone or options.timezone
    checked["occurred_at"] = parse_times(checked["timestamp"], zone, layout.time_format)
    if checked["occurred_at"].null_count and layout.time_format is None:
        checked.reject(pc.match_substring_regex(checked["timestamp"], DAY_OR_MONTH_FIRST), AMBIGUOUS_DATE)
    checked.reject(checked["occurred_at"].is_null(), UNREADABLE_TIME)
    checked["day"] = days_of(checked["occurred_at"], options.timezone)
    checked.reject(pc.less(checked["day"], EARLIEST), "time before 1990")
    checked.reject(pc.greater(checked["day"], options.today + timedelta(days=1)), "time in the future")


def _tidy_descriptions(checked: CheckedRows, layout: Layout) -> None:
    def tidy(text: str) -> str | None:
        text = " ".join(redact(text.replace("\0", ""))[:MAX_TEXT].split())
        return None if text in ("", HIDDEN) else unicodedata.normalize("NFC", text)

    for role in checked.filled("title", "category"):
        checked[role] = _without_placeholders(map_distinct(checked[role], tidy, pa.string()), layout)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:MAX_ID].strip()).casefold()


def _count(names: pa.ChunkedArray) -> Counter[str]:
    counts = pc.value_counts(names).to_pylist() if len(names) else []
    return Counter({row["values"]: row["counts"] for row in counts})


def _printable(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that Postgres can hold."""
    shown = pc.if_else(pc.equal(text, NOT_A_VALUE), NO_TEXT, pc.utf8_slice_codeunits(text, 0, MAX_ID))
    return pc.replace_substring(shown, "\0", "\\0")
