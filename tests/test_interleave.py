from datetime import date, timedelta

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from nightfill.jobs.nightly.enriched import interleave
from nightfill.storage.schemas import FILLS, HISTORIES

# For each shopper, each session's number of events and of fills before it.
shops = st.dictionaries(
    st.text("abé7", min_size=1, max_size=2),
    st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2)), min_size=1, max_size=4),
    min_size=1,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(shops, st.randoms(use_true_random=False))
def test_fills_take_their_places_however_the_events_are_ordered(shop, random):
    observed, fills, expected = [], [], []
    for user, sessions in shop.items():
        items, position = [], 0
        for number, (events, filled) in enumerate(sessions):
            day = date(2024, 1, 1) + timedelta(number)
            gap = {"user_id": user, "gap_end": day, "chance_elsewhere": number / 8}
            fills += [gap] * (number and not filled)
            for rank in range(filled if number else 0):
                items.append(f"fill {number} {rank}")
                fills.append(gap | {"item_id": items[-1], "fill_rank": rank + 1})
            for event in range(events):
                items.append(f"event {(position := position + 1)}")
                previous = day - timedelta(1) if number and not event else None
                row = {"user_id": user, "position": position, "item_id": items[-1], "day": day}
                observed.append(row | {"previous_day": previous})
        expected += [(user, place, item) for place, item in enumerate(items, 1)]
    random.shuffle(observed)
    random.shuffle(fills)
    rows = interleave(
        pa.Table.from_pylist(observed, HISTORIES), pa.Table.from_pylist(fills, FILLS)
    ).to_pylist()
    assert sorted((row["user_id"], row["position"], row["item_id"]) for row in rows) == sorted(expected)
    assert all((row["origin"] == "inferred") == row["item_id"].startswith("fill") for row in rows)
    for row in rows:
        closing = row["gap_end"] or (row["previous_day"] and row["day"])
        assert row["chance_elsewhere"] == (closing and (closing.day - 1) / 8)
