"""The chance that a gap hides a trip to another shop."""

import numpy as np
import torch
from torch import Tensor, nn

from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.thinning import thin
from nightfill.models.features.rhythm import RHYTHM_FEATURES, describe_rhythm, usual_trips
from nightfill.models.ranking.minimise import minimise
from nightfill.models.ranking.scorer import Standardiser

SHARES = (0.05, 0.6)  # the range that it learns from. Beyond it, the hidden trips go with the share's odds
SHAPE = 3.0  # of the beta distribution of shoppers' own shares: they stray from the shop's by about a half
MAX_THINNINGS, MAX_ENTRIES = 8, 2_000_000
HIDDEN, RIDGE = 16, 5.0


class Elsewhere(nn.Module):
    """Corrects the number of hidden trips that `prior_chance` expects. Unfitted, it gives that prior."""

    def __init__(self) -> None:
        super().__init__()
        self.standard = Standardiser(RHYTHM_FEATURES + 1)
        self.layers = nn.Sequential(nn.Linear(RHYTHM_FEATURES + 1, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1))
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, expected: Tensor) -> Tensor:
        """The mean number of hidden trips, which is taken to be Poisson."""
        correction: Tensor = self.layers(self.standard(features))[:, 0]
        return expected * correction.clamp(max=10).exp()

    @torch.no_grad()
    def chance(self, panel: Interactions, data: Interactions, gaps: Gaps, share: float) -> Floats:
        """If that share of all trips went unseen. No log can tell the share, so it is the shop's to give."""
        inputs = _inputs(panel, data, gaps, np.full(len(gaps), share))
        return np.asarray(-np.expm1(-self(*map(self._tensor, inputs)).cpu().numpy()))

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
        features, expected, hides = (self._tensor(np.concatenate(part)) for part in zip(*parts, strict=True))
        if not len(hides):
            return
        self.standard.fit(features)

        def objective() -> Tensor:
            hidden = self(features, expected) + 1e-6
            misfit: Tensor = (1 - hides) * hidden - hides * (-(-hidden).expm1()).log()
            weights = torch.cat([weight.flatten() for weight in self.parameters() if weight.ndim == 2])
            return (misfit.sum() + RIDGE * weights.square().sum()) / len(hides)

        minimise(self.parameters(), objective)

    def _tensor(self, array: Floats) -> Tensor:
        return torch.as_tensor(array.astype(np.float32), device=self.standard.mean.device)


def _inputs(panel: Interactions, data: Interactions, gaps: Gaps, shares: Floats) -> tuple[Floats, Floats]:
    features = np.column_stack([describe_rhythm(panel, data, gaps), shares.clip(*SHARES)])
    return features, shares / (1 - shares) * usual_trips(data, gaps)
