"""The matching of returns, and what a replayed night knows of it. Neither needs Spark."""

from collections import Counter
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.dataset as ds
from hypothesis import given, settings
from hypothesis import strategies as st

from nightfill.jobs.histories.reversals import settle
from nightfill.jobs.histories.split_lines import may_have_split_lines
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.interactions import Interactions, to_day
from nightfill.storage.schemas import EVENTS, HISTORIES

ITEMS = pa.table(
    {"item_id": list("abc"), "title": list("abc"), "category": list("abc")}
    | dict.fromkeys(("available", "suggestible", "in_catalog"), [True] * 3)
)


def row(event, item, day, quantity=1, order=None):
    at = datetime(2024, 1, day, tzinfo=UTC)
    stated = {"event": event, "item_id": item, "quantity": quantity, "order_id": order, "undone_on": None}
    return {"user_id": "ann", "occurred_at": at, "day": at.date(), **stated}


def interactions(rows):
    history = pa.Table.from_pylist([each | {"position": each["day"].day} for each in rows], HISTORIES)
    return Interactions.from_history(history, Catalog.from_table(ITEMS))


LINES = st.tuples(
    st.sampled_from(["purchase", "return"]), st.sampled_from("abc"), st.integers(1, 9), st.integers(1, 4)
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(LINES, min_size=1, max_size=12, unique_by=lambda line: line[:3]), st.integers(1, 9))
def test_units_add_up_and_a_replayed_night_knows_only_its_past(lines, night):
    settled, held = settle([row(*line) for line in lines]), Counter()
    for event, item, _, units in sorted(lines, key=lambda line: (line[2], line[0])):
        held[item] = max(0, held[item] + (units if event == "purchase" else -units))
    for each in settled:
        held[each["item_id"]] -= each["quantity"] * (each["event"] == "purchase" and not each["undone_on"])
    assert not any(held.values())

    replayed = interactions(settled).before(to_day(date(2024, 1, night + 1)))
    then = interactions(settle([row(*line) for line in lines if line[2] <= night]))
    for name in ("item", "day", "given_up"):
        assert sorted(getattr(replayed, name)) == sorted(getattr(then, name))


def test_an_item_is_barred_from_its_return_until_it_is_bought_again():
    data = interactions(settle([row("purchase", "b", 1), row("return", "b", 3), row("purchase", "b", 5)]))
    lists = Eligibility(data.seen, repeats=True, offers_given_up=False)
    barred = [list(lists.barred(data.before(to_day(date(2024, 1, day))), 0)) for day in (3, 4, 6)]
    assert barred == [[], [1], []]


def test_a_cancellation_takes_only_its_own_line():
    rows = [
        row("purchase", "a", 1, order="1"),
        row("purchase", "a", 2, order="2"),
        row("cancel", "a", 3, order="1"),
    ]
    rows += [row("purchase", "b", 1), row("purchase", "b", 2), row("cancel", "b", 1)]
    standing = [each for each in settle(rows) if each["event"] == "purchase" and not each["undone_on"]]
    assert [(each["item_id"], each["day"].day) for each in standing] == [("b", 2), ("a", 2)]


def test_rows_are_of_one_line_if_they_share_an_order_or_an_instant():
    def is_split(*rows):
        return may_have_split_lines(ds.dataset([pa.Table.from_pylist([each], EVENTS) for each in rows]))

    assert is_split(row("purchase", "a", 1, order="1"), row("purchase", "a", 2, order="1"))
    assert is_split(row("purchase", "a", 1), row("purchase", "a", 1, 2))
    assert not is_split(row("purchase", "a", 1), row("purchase", "a", 2, 2), row("purchase", "b", 1))
    assert not is_split(row("return", "a", 1, order="1"), row("return", "a", 2, order="1"))
