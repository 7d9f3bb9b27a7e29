"""Ranges of numbers, against plain sets."""

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from nightfill.storage.holdings import NOBODY, Holdings

NAMES = ["a", "b", "c"]
NUMBERS = st.sets(st.integers(0, 15))


def holdings(sets):
    pairs = np.array([(file, number) for file, held in enumerate(sets) for number in sorted(held)], np.int64)
    return Holdings.from_pairs(pa.array(NAMES), *pairs.reshape(-1, 2).T)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.tuples(NUMBERS, NUMBERS, NUMBERS), NUMBERS)
def test_holdings_answer_as_sets_do(sets, others):
    a, b, c = sets
    held, numbers = holdings(sets), np.array(sorted(others), np.int64)
    assert held.firsts(NAMES) == {"a": len(a), "b": len(b - a), "c": len(c - a - b)}
    assert held.count(numbers) == {
        name: len(s & others) for name, s in zip(NAMES, sets, strict=True) if s & others
    }
    assert held.beyond(holdings([others])).tolist() == sorted((a | b | c) - others)
    assert held.without(numbers).ranges == holdings([each - others for each in sets]).ranges
    highest = held.highest({"a": 7, "b": 2}).at(np.arange(17)).tolist()
    assert highest == [7 if n in a else 2 if n in b else NOBODY for n in range(17)]
