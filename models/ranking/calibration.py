"""A fill's confidence."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.features import columns as c
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.minimise import minimise
from nightfill.models.ranking.scorer import Standardiser


class Calibration(nn.Module):
    """From a pick's share of the blend's probability to its chance of being right.

    A share says how a pick stands among the candidates, not how good the best of them is. The features
    of a gap's top pick say that, and they move all the gap's picks alike, so their order holds.
    """

    RANK_WEIGHTS = (1.0, 0.3, 0.2, 0.1, 0.1)

    def __init__(self) -> None:
        super().__init__()
        self.standard = Standardiser()
        self.weights = nn.Parameter(torch.zeros(2 + c.FEATURES))  # log slope, intercept, then the features'

    def forward(self, log_shares: Tensor, top_features: Tensor) -> Tensor:
        """Log-odds [gaps, picks]."""
        offset: Tensor = self.standard(top_features) @ self.weights[2:] + self.weights[1]
        return self.weights[0].exp() * log_shares.exp().logit(1e-6) + offset[:, None]

    def fit(self, blend: Blend, examples: Sequence[Examples], ridge: float = 1000) -> None:
        """`ridge` holds the features' weights to the last fit's. The slope and the intercept are free."""
        picks = (self._picks(blend, part) for part in examples)
        log_shares, top_features, right, counts = map(torch.cat, zip(*picks, strict=True))
        if not self.standard.scale.any():
            self.standard.fit(top_features)
            self.standard.scale[c.COUNTED :] = 0  # parts come and go
        start = self.weights.detach().clone()

        def objective() -> Tensor:
            misfit = F.binary_cross_entropy_with_logits(
                self(log_shares, top_features), right, counts, reduction="sum"
            )
            squares = (self.weights - start).square()
            return (misfit + 0.5 * squares[:2].sum() + ridge * squares[2:].sum()) / len(right)

        minimise([self.weights], objective)

    @torch.no_grad()
    def _picks(self, blend: Blend, examples: Examples) -> tuple[Tensor, ...]:
        log_shares, slots = blend(examples.inputs).topk(len(self.RANK_WEIGHTS))
        right = examples.hits.gather(1, slots).float()
        counts = examples.inputs.real.gather(1, slots) * right.new_tensor(self.RANK_WEIGHTS)
        return log_shares, examples.inputs.features_of(slots[:, 0]), right, counts
