"""The learned scorer, which both the next-item model and the cart model rank with."""

import copy
import math
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.features import columns as c
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import descend
from nightfill.models.ranking.inputs import Examples

IMPOSSIBLE = -1e4
BATCH = 48
WITHIN_REACH = 0.01  # a share of the probability


class Standardiser(nn.Module):
    mean: Tensor
    scale: Tensor  # zero for a column that never varied, and for all before fitting

    def __init__(self, features: int = c.FEATURES) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.zeros(features))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale

    def fit(self, features: Tensor) -> None:
        spread, self.mean = torch.std_mean(features, 0, correction=0)
        self.scale = (spread > 1e-3) / spread.clamp(min=0.3)


class Scorer(nn.Module):
    """Scores candidates by their features. No network is involved, so any past day can train it."""

    def __init__(self, features: int = c.FEATURES) -> None:
        super().__init__()
        self.standard = Standardiser(features)
        self.first = nn.Linear(features, 64)
        self.context = nn.Linear(2 * features, 64)  # what the other candidates are like
        nn.init.zeros_(self.context.weight)
        self.rest = nn.Sequential(nn.SiLU(), nn.Linear(64, 32), nn.SiLU(), nn.Linear(32, 1))
        self.direct = nn.Parameter(torch.zeros(features))

    def forward(self, features: Tensor) -> Tensor:
        """From [gaps, candidates, features] to [gaps, candidates]."""
        best, usual = self.standard(_highest(features)), self.standard(features.mean(1))
        context = self.context(torch.cat([0.1 * best, 0.3 * usual], 1))
        # Standardising the weights, not the far larger input.
        weight = self.first.weight * self.standard.scale
        hidden: Tensor = self.rest(
            F.linear(features, weight) + (self.first.bias - weight @ self.standard.mean + context)[:, None]
        )
        return hidden[..., 0] + features @ (self.direct * self.standard.scale)

    def fitted(
        self, examples: Examples, epochs: int, rate: float, seed: int, progress: Progress, name: str
    ) -> Self:
        """A trained copy. `name` labels its curve."""
        scorer, (features, _, real) = copy.deepcopy(self), examples.inputs
        rows = examples.hits.any(1).nonzero()[:, 0]
        if not len(rows):
            return scorer
        if not scorer.standard.scale.any():
            sample = rows[:: 1 + len(rows) // 500]
            scorer.standard.fit(features[sample][real[sample]].float())
        optimizer = torch.optim.AdamW(scorer.parameters(), weight_decay=0.05, fused=True)
        random, steps = np.random.default_rng(seed), -(-len(rows) // BATCH)
        for epoch in progress.track(range(epochs), f"Training the {name}"):
            losses = []
            for step, batch in enumerate(rows[random.permutation(len(rows))].split(BATCH)):
                optimizer.param_groups[0]["lr"] = rate * (1 - (epoch + step / steps) / epochs)
                loss = listwise_loss(scorer(features[batch].float()), real[batch], examples.hits[batch])
                losses.append(descend(optimizer, loss))
            progress.record(name, epoch + 1, losses, None)
        return scorer


def _highest(features: Tensor) -> Tensor:
    """`features.amax(1)`, over several candidates side by side: PyTorch vectorises only long rows."""
    gaps, candidates, width = features.shape
    abreast = math.gcd(candidates, 16)
    rows = features.reshape(gaps, candidates // abreast, abreast * width).amax(1)
    return rows.view(gaps, abreast, width).amax(1)


def listwise_loss(scores: Tensor, real: Tensor, hits: Tensor) -> Tensor:
    """Cross-entropy that cares little for answers too far down to reach a list."""
    log_shares = scores.masked_fill(~real, IMPOSSIBLE).log_softmax(1)
    gains = 0.15 * log_shares + torch.logaddexp(log_shares, log_shares.new_tensor(WITHIN_REACH).log())
    # A session counts for more the more items it has, but far from in proportion.
    weights = hits / hits.sum(1, keepdim=True).clamp(min=1) ** 0.75
    return -(gains * weights).sum() / weights.sum()
