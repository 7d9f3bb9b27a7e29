"""Checking the rows of a log, and giving the good ones their types."""

import unicodedata
from collections import Counter
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.blocks import MAX_ID
from nightfill.layouts.extract import map_distinct
from nightfill.layouts.facts import ZERO, SourceFacts, date_orders
from nightfill.layouts.layout import LogLayout
from nightfill.layouts.row_checks import (
    CheckedRows,
    ReadOptions,
    check_ids,
    read_ids,
    reject_broken,
    reject_nested,
    require_item,
    tidy_descriptions,
)
from nightfill.layouts.times import NUMERIC_DATE, at_time_of_day, days_of, parse_times
from nightfill.storage.emails import HIDDEN, is_email, stored_id
from nightfill.storage.erasures import REASON, Erased

EARLIEST = date(1990, 1, 1)
NO_SHOPPER = "no shopper"
UNREADABLE_TIME = "impossible or unreadable time (other formats need `time_format`)"
AMBIGUOUS_DATE = "date could be day-first or month-first (set `date_order`)"


def check_log_rows(
    rows: pa.Table, layout: LogLayout, options: ReadOptions, facts: SourceFacts
) -> CheckedRows:
    checked = CheckedRows(rows)
    # First of all, since a rejected row would keep the id.
    _read_shoppers(checked, layout, options, facts)
    reject_broken(checked)
    _apply_filters(checked, layout)
    _name_kinds(checked, layout)
    for role in checked.filled("item_id", "order_id"):
        checked[role] = read_ids(checked[role], layout)
    checked.need_ids = len(checked.rows)
    checked.filter(checked["user_id"].is_null(), NO_SHOPPER)
    require_item(checked, checked["item_id"].is_null(), layout)
    for role in checked.filled("user_id", "item_id", "order_id"):
        check_ids(checked, role)
    _read_times(checked, layout, options, facts)
    tidy_descriptions(checked, layout)
    return checked


def _read_shoppers(checked: CheckedRows, layout: LogLayout, options: ReadOptions, facts: SourceFacts) -> None:
    """A shopper may have been erased under their id as it is written, or as it is stored."""
    _filter_erased(checked, options.erased)
    users = written = checked["user_id"]
    if pc.match_substring(users, "@").true_count:
        checked.has_emails = True
        users = map_distinct(users, lambda user: stored_id(user, options.key), pa.string())
    zero_is_guest = facts.zero_is_guest if layout.zero_is_guest is None else layout.zero_is_guest
    guests = [*layout.guests, *(ZERO.to_pylist() if zero_is_guest else ())]
    checked["user_id"] = users = read_ids(users, layout, guests)
    if users is not written:
        _filter_erased(checked, options.erased)


def _filter_erased(checked: CheckedRows, erased: Erased) -> None:
    if theirs := erased.among(checked["user_id"]):
        checked.filter(pc.is_in(checked["user_id"], theirs), REASON)


def _apply_filters(checked: CheckedRows, layout: LogLayout) -> None:
    for role, rule in layout.filter_roles().items():
        text = checked[role] if rule.optional else checked[role].fill_null("")
        found = pc.match_substring_regex(text, rule.pattern, ignore_case=True)
        checked.filter(found if rule.unless is None else pc.invert(found), rule.reason)


def _name_kinds(checked: CheckedRows, layout: LogLayout) -> None:
    reject_nested(checked, "event")
    kinds = {_fold(name): kind for name, kind in layout.events.items()}
    if "event" not in layout.required():
        kinds.setdefault("", "purchase")
    checked["name"] = map_distinct(checked["event"].fill_null(""), _fold, pa.string())
    checked["event"] = map_distinct(checked["name"], kinds.get, pa.string())
    for name, count in _count(checked.remove(checked["event"].is_null())["name"]).items():
        checked.unknown_events[HIDDEN if is_email(name) else name] += count
    checked.known_events = len(checked.rows)
    for name, count in _count(checked.remove(pc.equal(checked["event"], "skip"))["name"]).items():
        checked.filtered[f"event {name}" if name else "no event name"] += count


def _read_times(checked: CheckedRows, layout: LogLayout, options: ReadOptions, facts: SourceFacts) -> None:
    checked.reject(checked["timestamp"].is_null(), "no time")
    zone = layout.timezone or options.timezone
    orders = date_orders(layout, facts)
    instants = parse_times(checked["timestamp"], zone, layout.time_format, orders)
    if checked.filled("time_of_day"):
        instants = at_time_of_day(instants, checked["time_of_day"], zone, "time_of_day" in layout.required())
    checked["occurred_at"] = instants
    if instants.null_count and not layout.time_format:

        def is_ambiguous(text: str) -> bool:
            found = NUMERIC_DATE.match(text)
            return bool(found and found[2] not in orders and max(int(found[1]), int(found[3])) <= 12)

        ambiguous = map_distinct(checked["timestamp"], is_ambiguous, pa.bool_())
        checked.reject(pc.and_(ambiguous, instants.is_null()), AMBIGUOUS_DATE)
    checked.reject(checked["occurred_at"].is_null(), UNREADABLE_TIME)
    checked["day"] = days_of(checked["occurred_at"], options.timezone)
    checked.reject(pc.less(checked["day"], EARLIEST), "time before 1990")
    checked.reject(pc.greater(checked["day"], options.today + timedelta(days=1)), "time in the future")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:MAX_ID].strip().removesuffix(".")).casefold()


def _count(names: pa.ChunkedArray) -> Counter[str]:
    counts = pc.value_counts(names).to_pylist() if len(names) else []
    return Counter({row["values"]: row["counts"] for row in counts})
