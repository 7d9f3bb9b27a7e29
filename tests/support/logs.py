"""Small logs, as the models take them."""

import numpy as np
import pyarrow as pa

from nightfill.models.cart.sessions import Sessions
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.history import number_events
from nightfill.models.data.interactions import Interactions


def make_history(events):
    """From a table in the native layout, or from (shopper, item, day number[, kind]) tuples."""
    if not isinstance(events, pa.Table):
        user, item, day, kind = zip(*((*event, "purchase")[:4] for event in events), strict=True)
        times = pa.array([d * 86_400 for d in day], pa.timestamp("s"))
        events = pa.table({"user_id": user, "item_id": item, "timestamp": times, "event": kind})
    events = events.append_column("occurred_at", events["timestamp"])
    return number_events(events.append_column("day", events["timestamp"].cast(pa.date32())))


def make_items(history, titles=None, unavailable=(), listed=(), categories=None):
    ids = sorted({*history["item_id"].to_pylist(), *listed})
    items = {
        "item_id": ids,
        "title": pa.array([(titles or {}).get(item) for item in ids], pa.string()),
        "category": pa.array([(categories or {}).get(item) for item in ids], pa.string()),
        "available": [item not in unavailable for item in ids],
        "suggestible": [item != "postage" for item in ids],
        "in_catalog": [item in listed for item in ids],
    }
    return pa.table(items)


def make_interactions(events, titles=None, unavailable=(), listed=(), stock=None, categories=None):
    """`stock` is (item, day number, available) tuples."""
    history = make_history(events)
    if stock is not None:
        schema = pa.schema({"item_id": pa.string(), "day": pa.date32(), "available": pa.bool_()})
        stock = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in stock], schema)
    items = make_items(history, titles, unavailable, listed, categories)
    return Interactions.from_history(history, Catalog.from_table(items, stock))


def make_sessions(rows, titles=None):
    """From (shopper, day, second, item, kind) tuples."""
    user, day, second, item, kind = zip(*rows, strict=True)
    times = pa.array(np.array(day) * 86_400 + second, pa.timestamp("s"))
    history = make_history(pa.table({"user_id": user, "item_id": item, "event": kind, "timestamp": times}))
    return Sessions.from_history(history, make_items(history, titles))


def visit(*events, user="ann", day=0):
    """`a` is a view of item a, and `+a` a cart event."""
    return [(user, day, n, e.lstrip("+"), "cart" if e[0] == "+" else "view") for n, e in enumerate(events)]


def partner_shop(days=28, step=1, items=12):
    """Whoever views item n carts the one `step` further on."""
    first = np.random.default_rng(0).integers(items, size=(28, 8))
    return [
        row
        for (day, user), n in np.ndenumerate(first[:days])
        for row in visit(f"i{n}", f"+i{(n + step) % items}", user=f"shopper-{day}-{user}", day=day)
    ]
