"""Returns, cancellations, amounts and logins, as the reader hands them on."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nightfill.layouts.facts import SourceFacts
from nightfill.layouts.input import Source

DAY, MICROS = "2025-03-01", "1740819900000000"
SNOWPLOW = "com_snowplowanalytics_snowplow_ecommerce"
LINE = ("user_id", "anonymous_id", "item_id", "event", "order_id", "quantity", "price", "currency")


def table(header, *rows):
    return f"timestamp,{header}\n" + "".join(f"{DAY},{row}\n" for row in rows)


def cells(reader, *names):
    assert reader.error is None
    assert reader.rows_read == len(reader.rows) + len(reader.rejects) + reader.filtered.total()
    return [tuple(row[name] for name in names) for row in reader.rows]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (",,", ("purchase", 1)),
        (",2.5,partially_refunded", ("purchase", 2.5)),
        (",NULL,", ("purchase", 1)),
        (",many,", ("purchase", None)),
        (",2,Cancelled", ("cancel", 2)),
        (",2,wc-failed", ("cancel", 2)),
        (",-2,refunded", ("return", 2)),
        (',"-1,000",', ("return", None)),
        ("refund,2,refunded", ("return", 2)),
        ("return,-2,", ("return", 2)),
        ("view,0,failed", ("view", 1)),
        ("remove_from_cart,,", ("remove_from_cart", 1)),
        ("cart,-1,", ("remove_from_cart", 1)),
        (",0,", None),
    ],
)
def test_a_lines_kind_and_quantity(read, row, expected):
    reader = read(table("user_id,item_id,event,quantity,status", f"u,A,{row}"))
    assert cells(reader, "event", "quantity") == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("text", "price", "currency"),
    [
        *[("12.5 net", 12.5, None), ("12,50", 12.5, None), ("0,125", 0.125, None), ("1.234", 1.234, None)],
        *[("$1,234.50", 1234.5, None), ("1.234,50 €", 1234.5, "EUR"), ("1 234,5 zł", 1234.5, "PLN")],
        *[
            ("CHF 1'234.50", 1234.5, "CHF"),
            ("₹1,23,456", 123456, "INR"),
            ("-£3", -3, "GBP"),
            ("1e-2", 0.01, None),
        ],
        *[(text, None, None) for text in ("1,234", "free", "1.2k", "1.2.3", "10-20", "inf", "4710011402026")],
    ],
)
def test_a_price_is_read_or_null_and_its_row_loads(read, text, price, currency):
    reader = read(table("user_id,item_id,price", f'u,A,"{text}"'))
    assert cells(reader, "price", "currency") == [(price, currency)]
    assert bool(reader.warnings()) == (price is None)


def test_an_amount_with_two_readings_follows_its_source(read):
    content = table("user_id,item_id,price", "u,A,1.234", 'u,A,"1,234"')
    for known in ({"decimal": ","}, {"facts": {Source().facts_key(): SourceFacts(decimal=",")}}):
        assert cells(read(content, **known), "price") == [(1234,), (1.234,)]
    reader = read(f"{content}{DAY},u,A,9.99\n")
    assert (cells(reader, "price"), reader.facts.decimal) == ([(1.234,), (1234,), (9.99,)], ".")


def test_a_price_from_a_line_total(read):
    content = table(
        "user_id,item_id,quantity,line_total,currency", "u,A,4,10,eur", "u,A,-2,-5,€", "u,A,?,5,$"
    )
    assert cells(read(content), "price", "currency") == [(2.5, "EUR"), (2.5, "EUR"), (None, None)]


def test_a_baskets_amounts_are_not_its_items(read):
    reader = read(table("user_id,item_id,quantity,price", "u,A;B,2,9", "u,A,3,4"), split=";")
    assert cells(reader, "item_id", "quantity", "price") == [("A", 1, None), ("B", 1, None), ("A", 3, 4)]


def test_only_what_names_an_order_may_lack_a_shopper_or_an_item(read):
    kept = [",,return,o1,,", ",A,return,o1,,", ",A,,o1,voided,", "u,A,,,,"]
    left_out = [",A,return,,,", ",A,,o1,,", "u,,return,,,", "u,,return,o1,,Mug", "u,,,o1,voided,"]
    reader = read(table("user_id,item_id,event,order_id,status,title", *kept, *left_out))
    assert cells(reader, "user_id", "item_id", "event") == [
        *[(None, None, "return"), (None, "A", "return"), (None, "A", "cancel"), ("u", "A", "purchase")]
    ]
    assert (reader.filtered, reader.rejected) == ({"no shopper": 2}, {"no item": 3})


def test_guests_logins_and_erasure(read):
    rows = [",d1,A,view", "guest,d2,A,view", "u,d1,A,login", "u,,,login", "u,u,A,view", "gone,d1,,login"]
    content = table("user_id,anonymous_id,item_id,event", *rows, "v,d2,A,view")
    reader = read(content, erased=["gone", "d2"])
    assert cells(reader, "user_id", "anonymous_id", "item_id", "event") == [
        *[
            (None, "d1", "A", "view"),
            ("u", "d1", None, "login"),
            ("u", None, "A", "view"),
            ("v", "d2", "A", "view"),
        ]
    ]
    assert reader.filtered == {"erased shopper": 2, "event login": 1}
    assert cells(read(content, ids="literal"), "user_id", "anonymous_id") == [
        ("guest", None),
        ("u", None),
        ("v", None),
    ]


def test_a_file_of_guests_needs_no_user_id_unless_one_was_named(read):
    content = table("anonymous_id,item_id", "d1,A")
    assert read(content).good == 1
    assert "no column customer" in read(content, user_id="customer").error


@pytest.mark.parametrize("name", ["a.json", "a.parquet"])
def test_ga4(read, tmp_path, name):
    def event(kind, user=None, order=None, items=()):
        currency = [{"key": "currency", "value": {"string_value": "usd"}}] * len(items)
        return {
            **{"event_name": kind, "event_timestamp": MICROS, "user_id": user, "user_pseudo_id": "1.2"},
            **{"event_params": [{"key": "page", "value": {"string_value": "/"}}, *currency]},
            **{"ecommerce": {"transaction_id": order}, "items": list(items)},
        }

    item = {"item_id": "A", "item_group_id": "P", "quantity": 2, "price": 4.5}
    events = [event("page_view", "u"), event("purchase", order="T", items=[item]), event("refund", order="T")]
    pq.write_table(pa.Table.from_pylist(events), tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text(json.dumps(events))
    assert cells(read(tmp_path / name, preset="ga4"), *LINE, "product_id") == [
        ("u", "1.2", None, "login", None, 1, None, None, None),
        (None, "1.2", "A", "purchase", "T", 2, 4.5, "USD", "P"),
        (None, "1.2", None, "return", "T", 1, None, None, None),
    ]
    assert (
        cells(read(tmp_path / name, preset="ga4", ids="literal"), "user_id", "anonymous_id")
        == [("1.2", None)] * 2
    )


def test_segment(read):
    def track(event, **properties):
        return {
            "type": "track",
            "event": event,
            "anonymousId": "d",
            "timestamp": DAY,
            "properties": properties,
        }

    products = [{"product_id": "P", "sku": "A", "quantity": 2, "price": 4.5}]
    calls = [
        {"type": "identify", "userId": "u", "anonymousId": "d", "timestamp": DAY},
        track("Order Completed", order_id="o", currency="EUR", products=products),
        track("Order Cancelled", order_id="o", products=products),
        track("Order Cancelled", order_id="o"),
        track("Order Refunded", order_id="o"),
        track("Product Removed", **products[0]),
    ]
    assert cells(read(json.dumps(calls), "a.json", preset="segment"), *LINE) == [
        ("u", "d", None, "login", None, 1, None, None),
        (None, "d", "P", "purchase", "o", 2, 4.5, "EUR"),
        (None, "d", "P", "cancel", "o", 2, 4.5, None),
        *[(None, "d", None, "return", "o", 1, None, None)] * 2,
        (None, "d", "P", "remove_from_cart", None, 2, 4.5, None),
    ]
    by_sku = read(json.dumps(calls[1]), "a.json", preset="segment", item_id="properties.products.sku")
    assert cells(by_sku, "item_id", "product_id") == [("A", "P")]


def test_snowplow(read):
    page = {"event_name": "page_view", "user_id": "u", "domain_userid": "d", "derived_tstamp": DAY}
    refund = page | {
        f"unstruct_event_{SNOWPLOW}_snowplow_ecommerce_action_1": {"type": "refund"},
        f"contexts_{SNOWPLOW}_refund_1": [{"transaction_id": "o"}],
        f"contexts_{SNOWPLOW}_product_1": [{"id": "A", "quantity": 2, "price": 4.5, "currency": "EUR"}],
    }
    assert cells(read(json.dumps([page, refund]), "a.json", preset="snowplow"), *LINE) == [
        ("u", "d", None, "login", None, 1, None, None),
        ("u", "d", "A", "return", "o", 2, 4.5, "EUR"),
    ]


def test_shopify_cancels_every_line_of_an_order(read):
    content = (
        "Name,Email,Financial Status,Currency,Created at,"
        "Lineitem quantity,Lineitem price,Lineitem sku,Cancelled at\n"
        f"#1,u,refunded,EUR,{DAY},2,4.50,A,\n#1,,,,,1,3.00,B,\n"
        f"#2,u,paid,EUR,{DAY},1,3.00,A,{DAY}\n#2,,,,,1,3.00,B,\n"
        f"#3,u,partially_refunded,EUR,{DAY},1,3.00,A,NULL\n"
    )
    reader = read(content, preset="shopify")
    assert cells(reader, *LINE)[1] == ("u", None, "B", "cancel", "#1", 1, 3, "EUR")
    assert [row["event"] for row in reader.rows] == ["cancel"] * 4 + ["purchase"]


def test_woocommerce(read):
    def order(number, customer, status, **line):
        shopper = {"customer_id": customer, "billing": {"email": "Ann@example.com"}}
        lines = [{"product_id": 7, "variation_id": 0, "sku": "", "quantity": 2, "total": "9.00"} | line]
        return {
            "id": number,
            "status": status,
            "currency": "EUR",
            "date_created": DAY,
            "line_items": lines,
        } | shopper

    orders = [
        order(1, 0, "completed"),
        order(2, 5, "refunded", variation_id=8),
        order(3, 5, "processing", sku="A"),
    ]
    assert cells(read(json.dumps(orders), "a.json", preset="woocommerce"), *LINE, "product_id") == [
        (None, "ann@example.com", "7", "purchase", "1", 2, 4.5, "EUR", "7"),
        ("5", "ann@example.com", "8", "cancel", "2", 2, 4.5, "EUR", "7"),
        ("5", "ann@example.com", "A", "purchase", "3", 2, 4.5, "EUR", "7"),
    ]


@pytest.mark.parametrize("quantity", ["Quantity", "Unread"])
def test_online_retails_cancellations_are_returns(read, quantity):
    content = f"InvoiceNo,StockCode,{quantity},InvoiceDate,UnitPrice,CustomerID\nC5,A,-1,{DAY},2.55,17\n"
    assert cells(read(content, preset="online-retail"), *LINE) == [
        ("17", None, "A", "return", "C5", 1, 2.55, None)
    ]
