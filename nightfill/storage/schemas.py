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

REJECTED = pa.schema({"file_id": TEXT, "reason": TEXT, "user_id": TEXT, "item_id": TEXT, "timestamp": TEXT})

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

# Which part holds each shopper's rows. `revision` changes whenever the rows are made anew;
# `basis` is the revision of the rows that they were made from.
SHOPPER_INDEX = pa.schema({"user_id": TEXT, "part": TEXT, "revision": TEXT, "basis": TEXT})

SCHEMAS = {
    "events": EVENTS,
    "rejected": REJECTED,
    "histories": HISTORIES,
    "histories_index": SHOPPER_INDEX,
    "enriched": ENRICHED,
    "enriched_index": SHOPPER_INDEX,
    "recommendations": RECOMMENDATIONS,
}
