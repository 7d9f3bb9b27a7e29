"""The chance that a gap hides a trip to another shop."""

import numpy as np

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.thinning import thin
from nightfill.models.features.rhythm import RHYTHM_FEATURES, describe_rhythm, usual_trips
from nightfill.models.ranking.correction import Correction, poisson_misfit

SHARES = (0.05, 0.6)  # the range that it learns from. Beyond it, the hidden trips go with the share's odds
SHAPE = 3.0  # of the beta distribution of shoppers' own shares: they stray from the shop's by about a half
MAX_THINNINGS, MAX_ENTRIES = 8, 2_000_000


class Elsewhere(Correction):
    """Corrects the number of hidden trips that a shopper's rhythm predicts. It is taken to be Poisson."""

    def __init__(self) -> None:
        super().__init__(RHYTHM_FEATURES + 1)

    def chance(self, panel: Interactions, data: Interactions, gaps: Gaps, share: float) -> Floats:
        """If that share of all trips went unseen. No log can tell the share, so it is the shop's to give."""
        features, expected = _inputs(panel, data, gaps, np.full(len(gaps), share))
        return np.asarray(-np.expm1(-expected * np.exp(self.of(features))), np.float32)

    def fit(self, data: Interactions, examples: int, seed: int) -> None:
        """Hide trips at rates that differ by shopper, and learn from about that many gaps which held one."""
        random, shoppers = np.random.default_rng(seed), len(data.user_ids)
        data = data.where((random.random(shoppers) * len(data) < MAX_ENTRIES)[data.user])
        parts: list[tuple[Floats, Floats, Floats]] = []
        while examples > 0 and len(parts) < MAX_THINNINGS:
            shares = random.uniform(*SHARES, shoppers)
            rates = random.beta(SHAPE, SHAPE * (1 - shares) / shares)
            rest, gaps, hides_trip = thin(data, rates, random)
            rows: Ints = random.permutation(np.flatnonzero(gaps.last - gaps.first > 1))[:examples]
            inputs = _inputs(rest, rest, gaps[rows], shares[gaps.user[rows]])
            parts.append((*inputs, hides_trip[rows].astype(np.float32)))
            examples -= len(rows)
        features, *columns = map(np.concatenate, zip(*parts, strict=True))
        expected, hides = map(self.tensor, columns)
        self.learn(features, lambda outputs: poisson_misfit(expected * outputs.exp(), hides))


def _inputs(panel: Interactions, data: Interactions, gaps: Gaps, shares: Floats) -> tuple[Floats, Floats]:
    features = np.column_stack([describe_rhythm(panel, data, gaps), shares.clip(*SHARES)])
    return features, shares / (1 - shares) * usual_trips(data, gaps)
