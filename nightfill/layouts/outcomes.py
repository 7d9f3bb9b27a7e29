"""Deciding, for each row, whether it is kept, filtered or rejected, and giving the kept ones their types."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.blocks import MAX_ID, MAX_TEXT
from nightfill.layouts.extract import NO_TEXT, NOT_A_VALUE, map_distinct
from nightfill.layouts.layout import WHOLE_NUMBER, Catalog, Layout, Shape
from nightfill.layouts.times import DAY_OR_MONTH_FIRST, days_of, parse_times
from nightfill.storage.emails import is_email, stored_id
from nightfill.storage.erasures import REASON, Erased

EARLIEST = date(1990, 1, 1)
UNREADABLE_TIME = "impossible or unreadable time (other formats need `time_format`)"
AMBIGUOUS_DATE = "date could be day-first or month-first (set `time_format`, such as %d/%m/%Y %H:%M)"
AVAILABLE = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}


@dataclass(frozen=True)
class Context:
    """What reading a file needs to know of the home."""

    timezone: str
    today: date
    key: bytes | None = field(repr=False)  # None: emails stay readable
    erased: Erased = field(default_factory=Erased)


class Sieve:
    """Rows pass test after test; the first that a row fails is its reason."""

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
            shown = {name: _printable(rows[name]) for name in ("user_id", "item_id", "timestamp")}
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


def sift_events(rows: pa.Table, layout: Layout, context: Context) -> Sieve:
    sieve = Sieve(rows)
    _hide_emails(sieve, context.key)
    # Before anything else, since a rejected row would keep the id. As written, and as the layout reads it.
    _filter_erased(sieve, context.erased)
    sieve["user_id"] = _ids(sieve["user_id"], layout)
    if layout.whole_number_ids:
        _filter_erased(sieve, context.erased)
    _reject_broken(sieve)
    _apply_filters(sieve, layout)
    _name_kinds(sieve, layout)
    for role in sieve.filled("item_id", "order_id"):
        sieve[role] = _ids(sieve[role], layout)
    sieve.filter(sieve["user_id"].is_null(), "no shopper")
    (sieve.filter if layout.lines_without_item == "filter" else sieve.reject)(
        sieve["item_id"].is_null(), "no item"
    )
    for role in sieve.filled("user_id", "item_id", "order_id"):
        _check_ids(sieve, role)
    _read_times(sieve, layout, context)
    _tidy_descriptions(sieve, layout)
    return sieve


def sift_catalog(rows: pa.Table, layout: Catalog) -> Sieve:
    sieve = Sieve(rows)
    sieve["user_id"] = sieve["timestamp"] = pa.nulls(len(rows), pa.string())
    _reject_broken(sieve)
    sieve["item_id"] = _ids(sieve["item_id"], layout)
    sieve.reject(sieve["item_id"].is_null(), "no item")
    _check_ids(sieve, "item_id")
    sieve["stated"] = sieve["available"].is_valid()
    sieve["available"] = map_distinct(
        sieve["available"], lambda text: AVAILABLE.get(text.lower()), pa.bool_()
    )
    sieve.reject(pc.and_(sieve["stated"], sieve["available"].is_null()), "available is not true or false")
    _tidy_descriptions(sieve, layout)
    return sieve


def _hide_emails(sieve: Sieve, key: bytes | None) -> None:
    users = sieve["user_id"]
    suspects = pc.unique(users.filter(pc.match_substring(users, "@"))).to_pylist()
    if any(map(is_email, suspects)):
        sieve.has_emails = True
        sieve["user_id"] = map_distinct(users, lambda user: stored_id(user, key), pa.string())


def _filter_erased(sieve: Sieve, erased: Erased) -> None:
    if theirs := erased.among(sieve["user_id"]):
        sieve.filter(pc.is_in(sieve["user_id"], theirs), REASON)


def _reject_broken(sieve: Sieve) -> None:
    for reason in pc.unique(sieve["broken"].drop_null()).to_pylist():
        sieve.reject(pc.equal(sieve["broken"], reason), reason)


def _reject_nested(sieve: Sieve, role: str) -> None:
    reason = f"{role} is a list, an object or broken JSON (give a path into it, or set `expand`)"
    sieve.reject(pc.equal(sieve[role], NOT_A_VALUE), reason)


def _apply_filters(sieve: Sieve, layout: Layout) -> None:
    for role, rule in layout.filter_roles().items():
        text = sieve[role] if rule.optional else sieve[role].fill_null("")
        found = pc.match_substring_regex(text, rule.pattern, ignore_case=True)
        sieve.filter(found if rule.unless is None else pc.invert(found), rule.reason)


def _name_kinds(sieve: Sieve, layout: Layout) -> None:
    _reject_nested(sieve, "event")
    kinds = {_fold(name): kind for name, kind in layout.events.items()}
    if "event" not in layout.required():
        kinds[""] = "purchase"
    sieve["name"] = map_distinct(sieve["event"].fill_null(""), _fold, pa.string())
    sieve["event"] = map_distinct(sieve["name"], kinds.get, pa.string())
    sieve.unknown_events = _count(sieve.remove(sieve["event"].is_null())["name"])
    sieve.known_events = len(sieve.rows)
    for name, count in _count(sieve.remove(pc.equal(sieve["event"], "skip"))["name"]).items():
        sieve.filtered[f"event {name}" if name else "no event name"] += count


def _ids(text: pa.Array, layout: Shape) -> pa.Array:
    if layout.whole_number_ids:
        text = pc.replace_substring_regex(text, WHOLE_NUMBER, r"\1")
    return _without_placeholders(text, layout)


def _without_placeholders(text: pa.Array, layout: Shape) -> pa.Array:
    placeholders = pa.array([value.lower() for value in layout.placeholders], pa.string())
    return pc.if_else(pc.is_in(pc.utf8_lower(text), placeholders), NO_TEXT, text)


def _check_ids(sieve: Sieve, role: str) -> None:
    sieve.reject(
        pc.greater(pc.utf8_length(sieve[role]), MAX_ID), f"{role} is longer than {MAX_ID} characters"
    )
    if pc.match_substring(sieve[role], "\0").true_count:
        _reject_nested(sieve, role)
        sieve.reject(pc.match_substring(sieve[role], "\0"), f"NUL in {role}")
    if pc.match_substring(sieve[role], "+").true_count:
        rounded = pc.match_substring_regex(sieve[role], r"^\d(\.\d+)?[eE]\+\d+$")
        sieve.reject(rounded, f"{role} was rounded to a number such as 1.2E+15 (export it as text)")


def _read_times(sieve: Sieve, layout: Layout, context: Context) -> None:
    sieve.reject(sieve["timestamp"].is_null(), "no time")
    zone = layout.timezone or context.timezone
    sieve["occurred_at"] = parse_times(sieve["timestamp"], zone, layout.time_format)
    if sieve["occurred_at"].null_count and layout.time_format is None:
        sieve.reject(pc.match_substring_regex(sieve["timestamp"], DAY_OR_MONTH_FIRST), AMBIGUOUS_DATE)
    sieve.reject(sieve["occurred_at"].is_null(), UNREADABLE_TIME)
    sieve["day"] = days_of(sieve["occurred_at"], context.timezone)
    sieve.reject(pc.less(sieve["day"], EARLIEST), "time before 1990")
    sieve.reject(pc.greater(sieve["day"], context.today + timedelta(days=1)), "time in the future")


def _tidy_descriptions(sieve: Sieve, layout: Shape) -> None:
    def tidy(text: str) -> str | None:
        return unicodedata.normalize("NFC", " ".join(text[:MAX_TEXT].replace("\0", "").split())) or None

    for role in sieve.filled("title", "category"):
        sieve[role] = _without_placeholders(map_distinct(sieve[role], tidy, pa.string()), layout)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:MAX_ID].strip()).casefold()


def _count(names: pa.ChunkedArray) -> Counter[str]:
    counts = pc.value_counts(names).to_pylist() if len(names) else []
    return Counter({row["values"]: row["counts"] for row in counts})


def _printable(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that Postgres can hold."""
    shown = pc.if_else(pc.equal(text, NOT_A_VALUE), NO_TEXT, pc.utf8_slice_codeunits(text, 0, MAX_ID))
    return pc.replace_substring(shown, "\0", "\\0")
