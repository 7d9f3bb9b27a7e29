"""What a fill counts for when another recommender trains on it. An observed event counts for 1."""

import numpy as np

from nightfill.models.data.arrays import Floats, Ints

USEFUL_FILLS = 5  # of each gap


def fill_weights(events: Ints) -> Floats:
    """From the number of each fill's shopper's observed events, which is at least two.

    Guesses help where facts are few, so thin histories get heavy fills. Confidence plays no part: a sure
    fill repeats what the counts already say, and weighting by it gained far less.
    """
    return np.asarray(2 / events)
