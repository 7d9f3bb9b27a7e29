import csv
import io
import json
from pathlib import Path

import pytest

from nightfill.errors import NightfillError
from nightfill.layouts.presets import preset, preset_names
from nightfill.settings import validate_settings

DATA = Path(__file__).parents[3] / "shared" / "data"
NOON, SECONDS = "2024-07-01T12:00:00", 1719835200
SNOWPLOW = "com_snowplowanalytics_snowplow_ecommerce"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(*rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def ga4(name, *items, user="u"):
    listed = [{"item_id": item} for item in items]
    return {
        "user_pseudo_id": user,
        "event_name": name,
        "event_timestamp": f"{SECONDS}000000",
        "items": listed,
    }


def segment(event, **properties):
    return {"type": "track", "userId": "u", "event": event, "timestamp": f"{NOON}Z", "properties": properties}


# Each holds shopper u's purchases of 01 and 2 at noon UTC, and the given number of rows to filter.
EXPORTS = {
    "native": ("a.csv", f"user_id,item_id,timestamp\nu,01,{NOON}Z\nu,2,{NOON}Z\n", 0),
    "online-retail": (
        "a.csv",
        "Invoice,StockCode,InvoiceDate,Customer ID\n"
        "5,01,2024-07-01 13:00,u\n5,2.0,2024-07-01 13:00,u\n7,2,2024-07-01 13:00,\n",
        1,
    ),
    "ga4": (
        "000000000000",
        lines(ga4("purchase", "01", "2", "(not set)"), ga4("view_item_list", "3", "4"), ga4("page_view"))
        + lines(ga4("view_item", "5", user=None)),
        5,
    ),
    "segment": (
        "a.json",
        lines(segment("Order Completed", products=[{"product_id": "01"}, {"product_id": 2}]))
        + lines(segment("Product Clicked", product_id="3"), {"type": "identify", "userId": "u"}),
        2,
    ),
    "snowplow": (
        "a.csv",
        table(
            [
                *("DOMAIN_USERID", "DERIVED_TSTAMP", f"contexts_{SNOWPLOW}_product_1"),
                f"unstruct_event_{SNOWPLOW}_snowplow_ecommerce_action_1_0_2",
            ],
            ["u", NOON, '[{"id": "01"}, {"id": "2"}]', '{"type": "transaction"}'],
            ["u", NOON, "[]", ""],
        ),
        1,
    ),
    "shopify": (
        "a.csv",
        "Name,Email,Financial Status,Created at,Lineitem sku,Cancelled at\n"
        "#1,u,paid,2024-07-01 14:00:00 +0200,01,\n"
        "#1,,,,2,\n"
        "#1,,,,,\n",
        1,
    ),
    "woocommerce": (
        "a.csv",
        "Order Number,Order Status,Order Date,Email (Billing),SKU\n"
        "1,Completed,2024-07-01 21:00,u,01\n1,,,,2\n2,checkout-draft,2024-07-01 21:00,u,3\n",
        1,
    ),
    "personalize": (
        "a.csv",
        f"ITEM_ID,USER_ID,EVENT_TYPE,TIMESTAMP\n01,u,Purchase,{SECONDS}\n2,u,Purchase,{SECONDS}\n",
        0,
    ),
    "retailrocket": (
        "a.csv",
        f"timestamp,visitorid,event,itemid\n{SECONDS}000,u,transaction,01\n{SECONDS}000,u,transaction,2\n",
        0,
    ),
    "rees46": (
        "a.csv",
        table(
            ["event_time", "event_type", "product_id", "user_id"],
            *(
                ["2024-07-01 12:00:00 UTC", kind, item, "u"]
                for kind, item in [("purchase", "01"), ("purchase", 2)]
            ),
        ),
        0,
    ),
    "otto": (
        "a.jsonl",
        lines(
            {
                "session": "u",
                "events": [{"aid": aid, "ts": SECONDS * 1000, "type": "orders"} for aid in ("01", 2)],
            }
        ),
        0,
    ),
    "amazon": (
        "a.jsonl",
        lines({"reviewerID": "u", "asin": "01", "unixReviewTime": SECONDS})
        + lines(
            {"user_id": "u", "asin": "x", "parent_asin": "2", "timestamp": SECONDS * 1000, "title": "Great!"}
        ),
        0,
    ),
    "recbole": (
        "a.inter",
        f"user_id:token\titem_id:token\ttimestamp:float\nu\t01\t{SECONDS}.0\nu\t2\t{SECONDS}\n",
        0,
    ),
}


@pytest.mark.parametrize("ids", ["resolved", "literal"])
@pytest.mark.parametrize("name", preset_names())
def test_preset(read, name, ids):
    file, content, filtered = EXPORTS[name]
    reader = read(content, file, preset=name, ids=ids, zone="Asia/Tokyo")
    assert reader.events == [("u", "01", "purchase", NOON), ("u", "2", "purchase", NOON)]
    assert (reader.error, reader.rows_read, reader.warnings()) == (None, 2 + filtered, [])
    assert not any(row["title"] for row in reader.rows)


def test_segment_views_hold_one_product(read):
    view = segment("Viewed Product", product_id="3", name="Mug")
    reader = read(
        lines(view, segment("Order Completed", products=[{"product_id": "4"}])), "a.json", preset="segment"
    )
    assert [(r["item_id"], r["event"], r["title"]) for r in reader.rows] == [
        ("3", "view", "Mug"),
        ("4", "purchase", None),
    ]


def test_segment_as_its_specification_has_it(read):
    calls = [{"type": kind, "anonymousId": "a", "timestamp": f"{NOON}Z"} for kind in ("page", "identify")]
    reader = read(lines(*calls), "a.json", preset="segment")
    assert (reader.error, reader.filtered.total()) == (None, 2)
    events = [
        *(segment("Wishlist Product Added to Cart", product_id="1"), segment("Viewed Product", id="2")),
        *(segment("Completed Order", products=[{"id": "3"}]), segment("Coupon Denied")),
    ]
    reader = read(lines(*events), "a.json", preset="segment")
    assert [event[1:3] for event in reader.events] == [("1", "cart"), ("2", "view"), ("3", "purchase")]
    assert reader.warnings() == []


def test_snowplow_writes_null_in_its_json_columns(read):
    file, content, _ = EXPORTS["snowplow"]
    reader = read(content + table(["u", NOON, "\\N", "\\N"]) * 3, file, preset="snowplow")
    assert (reader.error, reader.good, reader.rejects) == (None, 2, [])


def test_recbole_names_the_kind_in_the_file(read):
    reader = read(EXPORTS["recbole"][1], "shop-view.inter", preset="recbole")
    assert [event[2] for event in reader.events] == ["view", "view"]


def test_a_cell_of_broken_json_is_rejected(read):
    file, content, _ = EXPORTS["snowplow"]
    reader = read(
        content + table(["u", NOON, '[{"id": ', '{"type": "transaction"}']), file, preset="snowplow"
    )
    assert (reader.good, [row["record"] for row in reader.rejects]) == (2, [3])


def test_a_layout_of_ones_own(read):
    order = {
        "buyer": {"id": 5},
        "at": "01.07.2024 14:00",
        "did": "Bought",
        "lines": [{"sku": "A"}, {"sku": "B"}],
    }
    reader = read(
        lines({**order, "env": "live"}, {**order, "env": "test"}, {**order, "env": "live", "did": "liked"}),
        "a.jsonl",
        **{
            "user_id": "buyer.id",
            "timestamp": "at",
            "event": "did",
            "expand": "lines",
            "item_id": "lines.sku",
        },
        **{"time_format": "%d.%m.%Y %H:%M", "timezone": "Europe/Berlin", "events": {"bought": "purchase"}},
        filters=[{"reason": "test order", "column": "env", "unless": "^live$"}],
    )
    assert reader.events == [("5", "A", "purchase", NOON), ("5", "B", "purchase", NOON)]
    assert reader.filtered == {"test order": 2, "unknown event 'liked'": 2}


def test_an_unread_kind_column_does_not_pass_in_silence(read):
    file, content, _ = EXPORTS["personalize"]
    assert "no column event_kind" in read(content, file, event="event_kind").error
    assert read(content, file).good == 2  # each is a purchase
    assert "'EVENT_TYPE' is not read" in read(content.replace("Purchase", "7", 1), file).error


def test_a_file_takes_the_first_source_that_it_matches():
    sources = [{"files": "web/*", "preset": "ga4"}, {"files": "*.csv", "user_id": "buyer"}]
    chosen = validate_settings({"input": {"preset": "shopify", "sources": sources}}).input.source_for
    assert [(s.preset, s.user_id[0]) for s in map(chosen, ["web/2024/a.csv", "A.CSV", "a.jsonl"])] == [
        *[("ga4", "user_id"), ("shopify", "buyer"), ("shopify", "Email")]
    ]


@pytest.mark.parametrize(
    "source",
    [
        *({"preset": "ga5"}, {"userid": "x"}, {"encoding": "hex"}, {"timezone": "Mars"}, {"separator": "::"}),
        *({"time_format": "dd/MM/yyyy"}, {"events": {"click": "look"}}, {"user_id": []}),
        {"filters": [{"reason": "r", "column": "c", "matches": "("}]},
    ],
)
def test_a_wrong_source_is_refused(source):
    with pytest.raises(NightfillError, match=r"input\.sources"):
        validate_settings({"input": {"sources": [source]}})


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(NightfillError, match="shopify, snowplow"):
        preset("../layout")


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the real exports in ../shared/data")
@pytest.mark.parametrize(
    ("file", "name", "rows", "events"),
    [
        ("ga4_events.jsonl.gz", "ga4", 1732, 1546),
        ("snowplow_warehouse.csv.gz", "snowplow", 1012, 256),
        ("rees46_cosmetics.csv", "rees46", 100, 92),
        ("retailrocket_events.csv", "retailrocket", 100, 100),
        ("otto_train.jsonl", "otto", 862, 862),
        ("amazon2018_reviews.jsonl", "amazon", 300, 300),
    ],
)
def test_real_exports(read, file, name, rows, events):
    reader = read(DATA / "exports" / file, preset=name)
    distinct = {(event, row["order_id"]) for event, row in zip(reader.events, reader.rows, strict=True)}
    assert (reader.error, reader.rejects, reader.rows_read, len(distinct)) == (None, [], rows, events)
