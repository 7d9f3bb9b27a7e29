"""The faults for which a whole file is refused, although its rows can be read."""

import pyarrow as pa
import pyarrow.compute as pc

from nightfill.errors import NightfillError
from nightfill.layouts.advice import NeedsSettings, toml_lines
from nightfill.layouts.columns import as_spelled, matching
from nightfill.layouts.facts import SourceFacts, date_orders, has_zero, zero_outshops
from nightfill.layouts.layout import EVENT_COLUMNS, DateOrder, Layout, LogLayout
from nightfill.layouts.log_rows import AMBIGUOUS_DATE
from nightfill.layouts.proposals import basket_separator, guess_events
from nightfill.layouts.row_checks import NO_ITEM, NO_SHOPPER
from nightfill.layouts.tally import NAMED_EVENTS, Tally
from nightfill.storage.erasures import REASON

ALMOST_ALL = 0.95
STRAYS = 0.1  # up to this share, dates of another order are mistakes in their own rows


def check_block(rows: pa.Table, layout: LogLayout, tally: Tally, facts: SourceFacts) -> None:
    """Refuse rows that would load as something which they are not."""
    _check_unread_events(rows, layout, tally)
    if layout.split is None and (separator := basket_separator(rows["item_id"])):
        raise NeedsSettings(
            "Its cells list several items each.", {"split": separator}, '`split = ""` if each is one item'
        )
    inferred_shopper = layout.zero_is_guest is None and facts.zero_is_guest is False
    if inferred_shopper and has_zero(rows) and zero_outshops(rows, factor=10, at_least=50):
        raise NeedsSettings(
            "The user id 0 was a shopper in earlier rows of this source, but here it looks like every guest.",
            {"zero_is_guest": True},
            "false if it is one shopper",
        )


def check_file(layout: Layout, tally: Tally, facts: SourceFacts) -> None:
    if isinstance(layout, LogLayout):
        _check_date_order(layout, tally, facts)
        _check_event_names(layout, tally)
    _check_missing_ids(layout, tally)
    if tally.rejected.total() > tally.good + tally.filtered[REASON]:
        reason = tally.rejected.most_common(1)[0][0]
        example = tally.examples[reason]
        time = f", time {example['timestamp']!r}" if example["timestamp"] else ""
        raise NightfillError(
            f"{tally.rejected.total():,} of its {tally.rows_read:,} rows are broken, most often: {reason}; "
            f"first in record {example['record']}{time}. Correct the file or its {layout.TABLE} settings."
        )


def _check_unread_events(rows: pa.Table, layout: LogLayout, tally: Tally) -> None:
    if rows["possible event"].null_count == len(rows) or as_spelled(layout.event, tally.names):
        return
    column = as_spelled(layout.paths()["possible event"], tally.names)[0]
    names = pc.unique(pc.utf8_lower(rows["possible event"].drop_null())).to_pylist()
    kinds = guess_events(names[:NAMED_EVENTS])
    if any(matching(usual, [column]) for usual in EVENT_COLUMNS):
        unread = any(kinds.get(name) != "purchase" for name in names)
    else:  # it may as well be the kind of the item
        unread = len(kinds) == len(names) and "view" in kinds.values()
    if unread:
        known = {name.lower() for name in layout.events}
        events = {name: kind for name, kind in kinds.items() if name not in known}
        raise NeedsSettings(
            f"Its column {column!r} is not read, so every row would be a purchase.",
            {"event": column} | ({"events": events} if events else {}),
            "`event = []` if every row is one",
        )


def _check_date_order(layout: LogLayout, tally: Tally, facts: SourceFacts) -> None:
    for separator, order in date_orders(layout, facts).items():
        other: DateOrder = "month-first" if order == "day-first" else "day-first"
        own_votes, other_votes = (tally.order_votes[separator, each] for each in (order, other))
        if other_votes <= STRAYS * own_votes:
            continue
        if own_votes:
            raise NightfillError(
                "Some of its dates are day-first and some month-first. Export them in one order."
            )
        cause = f"Its dates fit only the order {other}, but this source's dates are read {order}."
        if layout.time_format:
            swapped = [
                p.replace("%d", "\0").replace("%m", "%d").replace("\0", "%m") for p in layout.time_format
            ]
            raise NeedsSettings(cause, {"time_format": swapped})
        raise NeedsSettings(cause, {"date_order": other}, "give files like it a source of their own")
    if tally.rejected[AMBIGUOUS_DATE] > STRAYS * (tally.good + tally.rejected[AMBIGUOUS_DATE]):
        raise NightfillError(
            f"Its dates, such as {tally.examples[AMBIGUOUS_DATE]['timestamp']!r}, could be day-first or "
            'month-first. Set `date_order = "day-first"` or `date_order = "month-first"` '
            f"under {layout.TABLE} in nightfill.toml."
        )


def _check_event_names(layout: LogLayout, tally: Tally) -> None:
    if tally.unknown_events and not tally.known_events + tally.filtered[REASON]:
        cause = f"None of its event names is known: {tally.unknown_names()}."
        if set((kinds := guess_events(tally.unknown_events)).values()) - {"skip"}:
            raise NeedsSettings(cause, {"events": kinds})
        example = toml_lines({"events": {next(iter(tally.unknown_events)): "purchase"}})[0]
        raise NightfillError(
            f"{cause} Map each to view, cart, purchase, return or skip under {layout.TABLE} "
            f"in nightfill.toml, as in `{example}`."
        )


def _check_missing_ids(layout: Layout, tally: Tally) -> None:
    no_shopper, no_item = tally.lacking[NO_SHOPPER], tally.lacking[NO_ITEM]
    rows = tally.need_ids + tally.filtered[REASON]
    lacking = no_shopper + no_item
    limit = 1 if isinstance(layout, LogLayout) and layout.mostly_guests else ALMOST_ALL
    if not rows or lacking < limit * rows:
        return
    cause = (
        f"Of its {rows:,} rows that need them, {no_shopper:,} lack a shopper and {no_item:,} more an item."
    )
    items, titles = as_spelled(layout.item_id, tally.names), as_spelled(layout.title, tally.names)
    if no_item > (1 - ALMOST_ALL) * rows and set(titles) - set(items):
        raise NeedsSettings(cause, {"item_id": items + titles}, "export it with its items' ids")
    expected = no_shopper > no_item and lacking < rows
    raise NightfillError(
        f"{cause} Export it again, or name other columns under {layout.TABLE} in nightfill.toml."
        + " If so many are guests, set `mostly_guests = true` there." * expected
    )
