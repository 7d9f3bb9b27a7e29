"""The interactions, the catalog and what may be suggested."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.interactions import Interactions
from tests.support.logs import make_history, make_interactions


def entries(data):
    ids = data.user_ids.take(data.user).to_pylist(), data.catalog.ids.take(data.item).to_pylist()
    return list(zip(*ids, data.day.tolist(), data.kind.tolist(), strict=True))


def test_positions_alone_order_a_session():
    history = make_history([("a", item, 1) for item in "vwxyz"])
    catalog = make_interactions([("a", item, 1) for item in "vwxyz"]).catalog
    backwards = history.drop_columns("position").append_column("position", [[5, 4, 3, 2, 1]])
    assert history["position"].to_pylist() == [1, 2, 3, 4, 5]
    assert [item for _, item, *_ in entries(Interactions.from_history(backwards, catalog))] == history[
        "item_id"
    ].to_pylist()[::-1]


def test_a_table_brings_the_interactions_back_with_its_shoppers_in_any_order(data):
    rows, is_moved = data.to_table(), pc.field("user_id") == data.user_ids[3]
    back = Interactions.from_table(
        pa.concat_tables([rows.filter(~is_moved), rows.filter(is_moved)]), data.catalog
    )
    assert entries(back) == entries(data) and np.array_equal(back.user_hash, data.user_hash)
    others = Interactions.from_table(rows.filter(~is_moved), data.catalog)
    assert entries(others) == [entry for entry in entries(data) if entry[0] != data.user_ids[3].as_py()]
    assert np.array_equal(others.user_hash, np.delete(data.user_hash, 3))
    assert not len(Interactions.from_table(rows[:0], data.catalog))


def test_a_days_lists_use_the_stock_of_the_night_before():
    stock = [("x", 5, True), ("x", 3, False), ("new", 4, True), ("retracted", 1, True)]
    data = make_interactions([("a", "x", 1), ("a", "y", 2)], None, ["y"], ["new"], stock)

    def offered(panel):
        return sorted(panel.catalog.ids.filter(Eligibility.for_lists(panel).items).to_pylist())

    assert [offered(data.before(day)) for day in (2, 3, 4, 5, 6)] == [
        ["x"],
        ["x", "y"],
        ["y"],
        ["new", "y"],
        ["new", "x", "y"],
    ]
    assert offered(data) == ["new", "x"]


def test_tonights_sample_offers_what_only_other_shoppers_took():
    data = make_interactions([("a", "x", 1), ("b", "y", 1), ("b", "postage", 1)])
    sample = replace(data.where(data.user == 0), share=0.5)
    assert sorted(data.catalog.ids.filter(Eligibility.for_lists(sample).items).to_pylist()) == [
        "x",
        "y",
    ]
