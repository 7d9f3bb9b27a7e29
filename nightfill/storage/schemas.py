"""The columns of each table in the lake."""

import pyarrow as pa

TEXT, DAY, INSTANT = pa.string(), pa.date32(), pa.timestamp("us", "UTC")

# Each file's distinct events. An event that several files brought has a row for each.
EVENTS = pa.schema(
    {
        "file_id": TEXT,
        "user_id": TEXT,
        "item_id": TEXT,
        "event": TEXT,
        "occurred_at": INSTANT,
        "order_id": TEXT,
        "day": DAY,
        "first_copy": pa.bool_(),
    }
)

EVENT_KEY = ("user_id", "item_id", "event", "occurred_at", "order_id")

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

# What each file says of each item. A log has a row for each day that it describes the item, and one for its
# first bare mention; a catalog's rows have no day.
DESCRIPTIONS = pa.schema(
    {
        "file_id": TEXT,
        "item_id": TEXT,
        "title": TEXT,
        "category": TEXT,
        "available": pa.bool_(),
        "day": DAY,
        "stated_at": INSTANT,
    }
)

SHOPPERS = pa.schema({"user_id": TEXT})

# The first event of each session carries the session's size and the day of the session before it.
HISTORIES = pa.schema(
    {
        "user_id": TEXT,
        "position": pa.int32(),
        "item_id": TEXT,
        "event": TEXT,
        "occurred_at": INSTANT,
        "day": DAY,
        "session_events": pa.int32(),
        "previous_day": DAY,
    }
)

FILLS = pa.schema(
    {
        "user_id": TEXT,
        "item_id": TEXT,
        "gap_start": DAY,
        "gap_end": DAY,
        "fill_rank": pa.int32(),
        "confidence": pa.float32(),
        "model_version": TEXT,
    }
)

# Observed rows have the columns of HISTORIES, inferred rows those of FILLS and a position.
ENRICHED = pa.unify_schemas([HISTORIES, pa.schema({"origin": TEXT}), FILLS])

RECOMMENDATIONS = pa.schema(
    {
        "user_id": TEXT,
        "rank": pa.int32(),
        "item_id": TEXT,
        "score": pa.float32(),
        "source": TEXT,
        "reason": TEXT,
        "model_version": TEXT,
        "day": DAY,
    }
)

TRENDING = pa.schema({"rank": pa.int32(), "item_id": TEXT, "score": pa.float32(), "reason": TEXT})

# Which part holds each shopper's rows. `revision` changes whenever the rows are made anew;
# `basis` is the revision of the rows that they were made from.
SHOPPER_INDEX = pa.schema({"user_id": TEXT, "part": TEXT, "revision": TEXT, "basis": TEXT})

SCHEMAS = {
    "events": EVENTS,
    "rejected": REJECTED,
    "descriptions": DESCRIPTIONS,
    "changed_shoppers": SHOPPERS,  # by a retraction or a backfill, until their histories are made anew
    "histories": HISTORIES,
    "histories_index": SHOPPER_INDEX,
    "enriched": ENRICHED,
    "enriched_index": SHOPPER_INDEX,
    "recommendations": RECOMMENDATIONS,
    "trending": TRENDING,
}
