"""The learned scorer, which both the next-item model and the cart model rank with."""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.features import columns as c
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import descend
from nightfill.models.ranking.sample import Sample, summarise

BATCH, SCORED_AT_ONCE = 48, 32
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
        """Only the columns that have no scale yet, so that the weights on the others keep their meaning."""
        spread, mean = torch.std_mean(features, 0, correction=0)
        self.mean = mean.where(self.scale == 0, self.mean)
        self.scale = ((spread > 1e-3) / spread.clamp(min=0.3)).where(self.scale == 0, self.scale)


class Scorer(nn.Module):
    """Scores candidates by their features, and by what those of the other candidates are like."""

    def __init__(self, features: int = c.FEATURES) -> None:
        super().__init__()
        self.standard = Standardiser(features)
        self.first = nn.Linear(features, 64)
        self.context = nn.Linear(2 * features, 64)
        nn.init.zeros_(self.context.weight)
        self.rest = nn.Sequential(nn.SiLU(True), nn.Linear(64, 32), nn.SiLU(True), nn.Linear(32, 1))
        self.direct = nn.Parameter(torch.zeros(features))

    def forward(self, features: Tensor, summary: Tensor | None = None) -> Tensor:
        """From [gaps, candidates, features] to [gaps, candidates]. A sample brings its own `summary`."""
        best, usual = self.standard(summarise(features) if summary is None else summary).unbind(1)
        context = self.context(torch.cat([0.1 * best, 0.3 * usual], 1))
        # Standardising the weights, not the far larger input.
        weight = self.first.weight * self.standard.scale
        hidden: Tensor = self.rest(
            F.linear(features, weight).add_(
                (self.first.bias - weight @ self.standard.mean + context)[:, None]
            )
        )
        return hidden[..., 0] + features @ (self.direct * self.standard.scale)

    @torch.no_grad()
    def scores(self, features: Tensor) -> Tensor:
        """A few gaps at a time, which keeps them in the processor's cache."""
        return torch.cat([self(part.float()) for part in features.split(SCORED_AT_ONCE)])

    @torch.no_grad()
    def _read(self, sample: Tensor, unread: Sequence[slice]) -> None:
        """Take up the columns that vary in the sample. Once trained, it starts a new one at no weight."""
        if (known := self.standard.scale > 0).any():
            self.first.weight.mul_(known)
            self.context.weight.mul_(known.repeat(2))
            self.direct.mul_(known)
        self.standard.fit(sample)
        for columns in unread:
            self.standard.scale[columns] = 0

    def fitted(
        self,
        sample: Sample,
        epochs: int,
        rate: float,
        seed: int,
        progress: Progress,
        name: str,
        unread: Sequence[slice] = (),
    ) -> Self:
        """A trained copy. `name` labels its curve, and the `unread` columns are left out."""
        scorer, (features, summary, log_counts, gains) = copy.deepcopy(self), sample
        if not len(features):
            return scorer
        some = slice(None, None, 1 + len(features) // 500)
        scorer._read(features[some][log_counts[some] >= 0].float(), unread)
        rows = torch.arange(len(features), device=features.device)
        optimizer = torch.optim.AdamW(scorer.parameters(), weight_decay=0.05, fused=True)
        random, steps = np.random.default_rng(seed), -(-len(rows) // BATCH)
        for epoch in progress.track(range(epochs), f"Training the {name}"):
            losses = []
            for step, batch in enumerate(rows[random.permutation(len(rows))].split(BATCH)):
                optimizer.param_groups[0]["lr"] = rate * (1 - (epoch + step / steps) / epochs)
                loss = listwise_loss(
                    scorer(features[batch].float(), summary[batch]), log_counts[batch], gains[batch]
                )
                losses.append(descend(optimizer, loss))
            progress.record(name, epoch + 1, losses, None)
        return scorer


def listwise_loss(scores: Tensor, log_counts: Tensor, gains: Tensor) -> Tensor:
    """Cross-entropy that cares little for answers too far down to reach a list."""
    log_shares = scores - (scores + log_counts).logsumexp(1, keepdim=True)
    worth = 0.15 * log_shares + torch.logaddexp(
        log_shares, torch.full_like(scores[:1, :1], math.log(WITHIN_REACH))
    )
    return -(worth * gains).sum() / gains.sum()
