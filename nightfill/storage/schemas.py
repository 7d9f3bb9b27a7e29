"""The columns of each table in the lake."""

import pyarrow as pa
import pyarrow.compute as pc

TEXT, DAY, INSTANT = pa.string(), pa.date32(), pa.timestamp("us", "UTC")

KINDS = ("view", "cart", "purchase")  # of the events in a history
REVERSALS = ("return", "cancel")
NUMBER, USER, DEVICE, ORDER, ITEM = map(
    pc.field, ("number", "user_id", "anonymous_id", "order_id", "item_id")
)
SHOPPER = pc.coalesce(USER, DEVICE)  # of an event, before logins are followed
IS_REVERSAL = pc.field("event").isin(REVERSALS)
IS_ACTIVITY = pc.field("event").isin(KINDS)
IS_OBSERVED = IS_ACTIVITY & pc.field("undone_on").is_null()
HAS_LINE_DETAILS = (  # or else the rows of one order line are identical
    pc.field("order_id").is_valid()
    | pc.field("price").is_valid()
    | ((pc.field("event") == "purchase") & ((pc.field("quantity") != 1) | pc.field("quantity").is_null()))
)
# Rows that agree on these are one order line. So must their times, unless an order id ties them.
LINE_KEY = ("user_id", "anonymous_id", "item_id", "event", "order_id")
DECIMALS = 6  # of amounts, so that a sum does not depend on the order of its terms
LINE = {"order_id": TEXT, "quantity": pa.float64(), "price": pa.float64(), "currency": TEXT}
STOREFRONT = {
    "product_id": TEXT,
    "price": pa.float64(),
    "currency": TEXT,
    "brand": TEXT,
    "url": TEXT,
    "image_url": TEXT,
}

# Distinct events: the KINDS, the REVERSALS, `remove_from_cart` and `login`. `holdings.py` explains `number`.
EVENTS = pa.schema(
    {
        "number": pa.int64(),
        "user_id": TEXT,
        "anonymous_id": TEXT,
        "item_id": TEXT,
        "event": TEXT,
        "occurred_at": INSTANT,
        **LINE,
        "day": DAY,
    }
)

HOLDINGS = pa.schema({"file_id": TEXT, "first": pa.int64(), "stop": pa.int64()})

# `record` counts a file's records from 1, without its header and blank rows.
REJECTED = pa.schema(
    {
        "file_id": TEXT,
        "reason": TEXT,
        "user_id": TEXT,
        "item_id": TEXT,
        "timestamp": TEXT,
        "record": pa.int64(),
    }
)

# Distinct things said of items. A log has a row for each day that it describes the item, and one for its
# first bare mention; a catalog's rows have no day.
DESCRIPTIONS = pa.schema(
    {
        "number": pa.int64(),
        "item_id": TEXT,
        "title": TEXT,
        "category": TEXT,
        "available": pa.bool_(),
        "day": DAY,
        "stated_at": INSTANT,
        "lines": pa.int64(),  # of the log that say so
        **STOREFRONT,
    }
)

ITEMS = pa.schema(
    {
        "item_id": TEXT,
        "title": TEXT,
        "category": TEXT,
        "available": pa.bool_(),
        "suggestible": pa.bool_(),
        "in_catalog": pa.bool_(),
        **STOREFRONT,
        "purchases": pa.int64(),
    }
)

SHOPPERS = pa.schema({"user_id": TEXT})
CHANGED = pa.schema({"user_id": TEXT, "anonymous_id": TEXT, "order_id": TEXT})

# The first event of each session carries the session's size and the day of the session before it.
OBSERVED = pa.schema(
    {
        "user_id": TEXT,
        "position": pa.int32(),
        "item_id": TEXT,
        "event": TEXT,
        "occurred_at": INSTANT,
        "day": DAY,
        "session_events": pa.int32(),
        "previous_day": DAY,
        **LINE,
    }
)

# The rows that are IS_OBSERVED, those that were taken back, the REVERSALS, and each device's login.
HISTORIES = pa.unify_schemas(
    [
        OBSERVED,
        pa.schema(
            {"known_from": DAY, "undone_on": DAY, "matched_quantity": pa.float64(), "anonymous_id": TEXT}
        ),
    ]
)

# A gap with no fill has one row all the same, with no item, for its `chance_elsewhere`.
IS_FILL = pc.field("item_id").is_valid()
FILLS = pa.schema(
    {
        "user_id": TEXT,
        "item_id": TEXT,
        "gap_start": DAY,
        "gap_end": DAY,
        "fill_rank": pa.int32(),
        "confidence": pa.float32(),
        "model_version": TEXT,
        "chance_elsewhere": pa.float32(),
        "bought_here": pa.bool_(),
    }
)

# As published. Observed rows have the columns of OBSERVED, inferred rows those of FILLS and a position.
# The event that closes a gap carries its `chance_elsewhere` too.
ENRICHED = pa.unify_schemas([OBSERVED, pa.schema({"origin": TEXT}), FILLS])

# All the shoppers' lists.
IS_FOR_YOU = pc.field("list") == "for_you"
RECOMMENDATIONS = pa.schema(
    {
        "list": TEXT,
        "user_id": TEXT,
        "rank": pa.int32(),
        "item_id": TEXT,
        "score": pa.float32(),
        "source": TEXT,
        "reason": TEXT,
        "reason_code": TEXT,
        "reason_item_id": TEXT,
        "due_on": DAY,
        "model_version": TEXT,
        "day": DAY,
    }
)

ITEM_LISTS = pa.schema(
    {"list": TEXT, "product_id": TEXT, "rank": pa.int32(), "related_item_id": TEXT, "score": pa.float32()}
)

TRENDING = pa.schema(
    {"rank": pa.int32(), "item_id": TEXT, "product_id": TEXT, "score": pa.float32(), "reason": TEXT}
)

# Which part holds each shopper's rows. `revision` changes whenever the rows are made anew;
# `basis` stands for what they were made from.
SHOPPER_INDEX = pa.schema({"user_id": TEXT, "part": TEXT, "revision": TEXT, "basis": TEXT})

# As `Interactions.to_table` gives it.
PANEL = pa.schema(
    {
        "user_id": TEXT,
        "item_id": TEXT,
        "day": pa.int32(),
        "kind": pa.int32(),
        "price": pa.float32(),
    }
)

# One for each id in a holdout experiment. A guest's passes to their login, so a shopper may have several.
DRAWS = pa.schema(
    {"experiment": TEXT, "user_id": TEXT, "control": pa.bool_(), "share": pa.float64(), "day": DAY}
)

# These three are as the views of their names.
ASSIGNMENTS = pa.schema(
    {
        "user_id": TEXT,
        "assigned_to": TEXT,
        "assigned_on": DAY,
        "held_out": pa.bool_(),
        "propensity": pa.float64(),
    }
)
OFFERS = pa.schema(
    dict.fromkeys(("experiment", "assigned_to", "list", "item_id", "model_version"), TEXT)
    | {"day": DAY, "shoppers": pa.int32()}
)
EXPERIMENT = pa.schema(
    dict.fromkeys(("experiment", "metric", "currency"), TEXT)
    | dict.fromkeys(("control", "treated", "difference", "low", "high", "days_left"), pa.float64())
    | dict.fromkeys(("shoppers", "control_shoppers", "left_out", "position"), pa.int64())
    | dict.fromkeys(("since", "through"), DAY)
)

# What past nights did. Only a backup has it.
RECORDED = {"draws": DRAWS, "offers": OFFERS}

# What was read from the deliveries. Once their files have gone, only a backup has it.
DELIVERED = {
    "events": EVENTS,
    "events_holdings": HOLDINGS,
    "descriptions": DESCRIPTIONS,
    "descriptions_holdings": HOLDINGS,
    "rejected": REJECTED,
}

# What a night can make again.
DERIVED = {
    "changed_shoppers": CHANGED,  # of removed events, until their histories are made anew
    "histories": HISTORIES,
    "histories_index": SHOPPER_INDEX,
    "items": ITEMS,
    "assignments": ASSIGNMENTS,
    "experiment": EXPERIMENT,
    "panel": PANEL,
    "panel_index": SHOPPER_INDEX,
    "recent_panel": PANEL,  # only a large shop's
    "fills": FILLS,
    "fills_index": SHOPPER_INDEX,
    "recommendations": RECOMMENDATIONS,
    "item_lists": ITEM_LISTS,
    "trending": TRENDING,
}

SCHEMAS = (
    {"deliveries": pa.schema({"delivery": TEXT})} | DELIVERED | RECORDED | DERIVED
)  # a Delivery, as JSON
