"""A published night whose tables are filled by hand."""

from datetime import UTC, date, datetime

import pyarrow as pa

from nightfill.database.schema import run_script
from nightfill.database.writer import writing

DAY = date(2024, 3, 1)
ITEMS = {"tea": "drinks", "jam": "food", "milk": "drinks", "rye": "food", "ale": "drinks"}


def publish_lists(home, lists, day=DAY, items=ITEMS):
    """Each shopper has bought milk twice, with tea inferred in between. The items trend in their order."""
    seen = {"origin": "observed", "event": "purchase", "occurred_at": datetime(2024, 2, 1, 9, tzinfo=UTC)}
    bought = {"item_id": "milk", "fill_rank": None, **seen}
    guess = dict.fromkeys(bought) | {"item_id": "tea", "origin": "inferred", "fill_rank": 1}
    tables = {
        "night": [{"day": day, "model_version": "v1", "timezone": "UTC"}],
        "trending": [
            {"rank": rank, "item_id": item, "category": category, "score": 0.1, "reason": "popular"}
            for rank, (item, category) in enumerate(items.items(), 1)
        ],
        "recommendations": [
            {"user_id": user, "rank": rank, "item_id": item, "score": 0.5, "source": "model", "day": day}
            for user, listed in lists.items()
            for rank, item in enumerate(listed, 1)
        ],
    }
    history = [
        {"user_id": user, "position": position, **row}
        for user in lists
        for position, row in enumerate([bought, guess, bought], 1)
    ]
    with writing(home) as database:
        run_script(database.connection, "DELETE FROM history")
        database.copy("history", pa.Table.from_pylist(history).to_batches())
        for table, rows in tables.items():
            database.replace(table, pa.Table.from_pylist(rows))
        database.add_missing_indexes()
