"""The shoppers that features are counted from and networks are trained on: all, or a large shop's sample."""

import math

import numpy as np
import pyarrow as pa

from nightfill.models.data.arrays import Floats, hash_texts, scatter

SALT = 2**22  # apart from the draws that are salted with a day


def share_within(events: int, max_events: int) -> float:
    """The largest of all, a half, a quarter... of the shoppers that should have at most `max_events`."""
    return 0.5 ** math.ceil(math.log2(max(1, events / max_events)))


def draws(user_ids: pa.ChunkedArray) -> Floats:
    """A sample holds the shoppers whose draw is within its share."""
    return scatter(hash_texts(user_ids.to_pylist()), SALT).astype(np.float32)
