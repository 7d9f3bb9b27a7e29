"""Checking the rows of a log, and giving the good ones their types."""

import unicodedata
from collections import Counter
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.layouts.blocks import MAX_ID
from nightfill.layouts.extract import AMOUNTS, NO_TEXT, map_distinct, without
from nightfill.layouts.facts import ZERO, SourceFacts, date_orders
from nightfill.layouts.layout import Filter, LogLayout
from nightfill.layouts.orders import change_kind, read_order_lines
from nightfill.layouts.row_checks import (
    NO_ITEM,
    NO_SHOPPER,
    SHOPPER_IDS,
    CheckedRows,
    ReadOptions,
    check_ids,
    read_ids,
    read_product_ids,
    reject_broken,
    reject_nested,
    require_item,
    tidy_descriptions,
)
from nightfill.layouts.times import NUMERIC_DATE, at_time_of_day, days_of, parse_times
from nightfill.storage.emails import HIDDEN, is_email, stored_id
from nightfill.storage.erasures import REASON, Erased, Login, logins_in

EARLIEST = date(1990, 1, 1)
UNREADABLE_TIME = "impossible or unreadable time (other formats need `time_format`)"
AMBIGUOUS_DATE = "date could be day-first or month-first (set `date_order`)"


def check_log_rows(
    rows: pa.Table, layout: LogLayout, options: ReadOptions, facts: SourceFacts
) -> CheckedRows:
    checked = CheckedRows(rows)
    # First of all, since a rejected row would keep the id.
    _read_shoppers(checked, layout, options, facts)
    if checked.erased:
        checked.erased_logins = _logins(pa.concat_tables(checked.erased), layout, options, facts)
    reject_broken(checked)
    _apply_filters(checked, layout)
    _name_kinds(checked, layout)
    for role in checked.filled("item_id", "order_id"):
        checked[role] = read_ids(checked[role], layout)
    # An event that cancels an order and lists no lines takes all of it back.
    change_kind(checked, checked["item_id"].is_null(), "cancel", "return")
    for role, rule in layout.filter_roles().items():
        if rule.becomes:
            change_kind(checked, _matches(checked[role], rule, layout), "purchase", rule.becomes)
    read_order_lines(checked, layout, layout.decimal or facts.decimal)
    _require_ids(checked, layout)
    for role in checked.filled(*SHOPPER_IDS, "item_id", "order_id"):
        check_ids(checked, role)
    _read_times(checked, layout, options, facts)
    read_product_ids(checked, layout)
    tidy_descriptions(checked, layout)
    return checked


def _read_shoppers(checked: CheckedRows, layout: LogLayout, options: ReadOptions, facts: SourceFacts) -> None:
    zero_is_guest = facts.zero_is_guest if layout.zero_is_guest is None else layout.zero_is_guest
    _store_ids(
        checked, "user_id", layout, options, [*layout.guests, *(ZERO.to_pylist() if zero_is_guest else ())]
    )
    if checked.filled("anonymous_id"):
        _store_ids(checked, "anonymous_id", layout, options, [*layout.guests, *ZERO.to_pylist()])
        same = pc.equal(checked["anonymous_id"], checked["user_id"]).fill_null(False)
        checked["anonymous_id"] = pc.if_else(same, NO_TEXT, checked["anonymous_id"])


def _logins(rows: pa.Table, layout: LogLayout, options: ReadOptions, facts: SourceFacts) -> set[Login]:
    """An erased shopper's rows are not stored, but still tell whose the guest rows beside them are."""
    theirs = CheckedRows(rows.filter(rows["anonymous_id"].is_valid()))
    _store_ids(theirs, "anonymous_id", layout, options, [*layout.guests, *ZERO.to_pylist()])
    _read_times(theirs, layout, options, facts)
    return logins_in(theirs.rows)


def _store_ids(
    checked: CheckedRows, role: str, layout: LogLayout, options: ReadOptions, guests: list[str]
) -> None:
    """A shopper may have been erased under their id as it is written, or as it is stored."""
    _filter_erased(checked, role, options.erased)
    ids = written = checked[role]
    if pc.match_substring(ids, "@").true_count:
        checked.has_emails = True
        ids = map_distinct(ids, lambda user: stored_id(user, options.key), pa.string())
    checked[role] = ids = read_ids(ids, layout, guests)
    if ids is not written:
        _filter_erased(checked, role, options.erased)


def _filter_erased(checked: CheckedRows, role: str, erased: Erased) -> None:
    if theirs := erased.among(checked[role]):
        found = pc.is_in(checked[role], theirs)
        if role == "user_id" and checked.filled("anonymous_id"):
            checked.erased.append(checked.rows.filter(found))
        # Whoever logs in on an erased shopper's device is someone else.
        checked.filter(found if role == "user_id" else pc.and_(found, checked["user_id"].is_null()), REASON)
        checked.filter(pc.is_in(checked[role], erased.as_devices().among(theirs)), REASON)


def _apply_filters(checked: CheckedRows, layout: LogLayout) -> None:
    for role, rule in layout.filter_roles().items():
        if not rule.becomes:
            checked.filter(_matches(checked[role], rule, layout), rule.reason)


def _matches(text: pa.Array, rule: Filter, layout: LogLayout) -> pa.Array:
    if rule.becomes:
        text = without(text, layout.placeholders)
    found = pc.match_substring_regex(
        text if rule.optional else text.fill_null(""), rule.pattern, ignore_case=True
    )
    return found if rule.unless is None else pc.invert(found)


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
    if checked.filled("anonymous_id"):
        _keep_logins(checked)
    for name, count in _count(checked.remove(pc.equal(checked["event"], "skip"))["name"]).items():
        checked.filtered[f"event {name}" if name else "no event name"] += count


def _keep_logins(checked: CheckedRows) -> None:
    """A row that would be skipped still links its two ids, and says nothing else."""
    both = pc.and_(checked["user_id"].is_valid(), checked["anonymous_id"].is_valid())
    change_kind(checked, both, "skip", "login")
    is_login = pc.equal(checked["event"], "login")
    for role in checked.filled(
        "item_id", "product_id", "order_id", "title", "category", "currency", *AMOUNTS
    ):
        checked[role] = pc.if_else(is_login, NO_TEXT, checked[role])


def _require_ids(checked: CheckedRows, layout: LogLayout) -> None:
    def is_kind(*kinds: str) -> pa.Array:
        return pc.is_in(checked["event"], pa.array(kinds))

    def names_order(*kinds: str) -> pa.Array:
        return pc.and_(is_kind(*kinds), checked["order_id"].is_valid())

    no_shopper = pc.and_(checked["user_id"].is_null(), checked["anonymous_id"].is_null())
    need_both = is_kind("view", "cart", "purchase")
    checked.need_ids = need_both.true_count
    if no_shopper.true_count:
        checked.lacking[NO_SHOPPER] = pc.and_(need_both, no_shopper).true_count
        checked.filter(pc.and_not(no_shopper, names_order("return", "cancel")), NO_SHOPPER)
    if checked["item_id"].null_count:
        checked.lacking[NO_ITEM] = pc.and_(
            is_kind("view", "cart", "purchase"), checked["item_id"].is_null()
        ).true_count
        # A line with a title is one item whose id is missing, and must not take back its whole order.
        needs_none = pc.or_(is_kind("login"), pc.and_(names_order("return"), checked["title"].is_null()))
        require_item(checked, pc.and_not(checked["item_id"].is_null(), needs_none), layout)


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
