"""Reading a lake, and writing one by hand so that no Spark is needed."""

from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa

from nightfill.storage.night import Night
from nightfill.storage.schemas import FILLS, HISTORIES, RECOMMENDATIONS
from nightfill.storage.shopper_table import ShopperTable

DAY = date(2024, 3, 1)


def deliveries(home):
    return home.lake.snapshot().deliveries


def table(home, name):
    lake = home.lake.snapshot()
    return (
        ShopperTable(lake, name).read()
        if name in ("histories", "panel", "fills")
        else lake.dataset(name).to_table()
    )


def histories(home):
    return table(home, "histories").sort_by([("user_id", "ascending"), ("position", "ascending")]).to_pylist()


def items_of(home):
    return [(row["user_id"], row["item_id"]) for row in histories(home)]


def revisions(home):
    return {row["user_id"]: row["revision"] for row in table(home, "histories_index").to_pylist()}


def counts(deliveries):
    return {d.path: (d.status, d.rows_read, d.kept, d.duplicate, d.filtered, d.rejected) for d in deliveries}


def write_night(home, shoppers, gone=(), suggest="tea", outputs=("fills", "lists")):
    """A shopper has a session of one event for each of their items, a day apart, with a fill in each gap."""
    observed, fills = [], []
    for user, items in shoppers.items():
        for number, item in enumerate(items):
            day = DAY + timedelta(days=number)
            before = day - timedelta(days=1) if number else None
            seen = {"event": "purchase", "occurred_at": datetime.combine(day, time(9), UTC), "day": day}
            row = {"user_id": user, "position": number + 1, "item_id": item, **seen}
            observed.append(row | {"session_events": 1, "previous_day": before})
            guess = {"user_id": user, "item_id": "guess", "gap_start": before, "gap_end": day, "fill_rank": 1}
            fills += [guess] * bool(before)
    users, stale = pa.array(list(shoppers), pa.string()), pa.array([*shoppers, *gone], pa.string())
    with home.lake.transaction() as lake:
        for name, rows, schema in (("histories", observed, HISTORIES), ("fills", fills, FILLS)):
            part = lake.append(name, pa.Table.from_pylist(rows, schema))
            ShopperTable(lake, name).update(part, pa.table({"user_id": users, "basis": users}), stale)
        lake.commit.night = night = Night(day=DAY + timedelta(days=9), outputs=outputs)
        everyone = sorted(ShopperTable(lake, "fills").index()["user_id"].to_pylist())
        listed = {"list": "for_you", "rank": 1, "item_id": suggest, "source": "trending", "day": night.day}
        lists = pa.Table.from_pylist([listed | {"user_id": user} for user in everyone], RECOMMENDATIONS)
        lake.replace("recommendations", lists)
