"""Examples in the form that a scorer is trained on."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from nightfill.models.ranking.inputs import Examples

IMPOSSIBLE = -1e4
HARDEST, STEP = 80, 8


class Sample(NamedTuple):
    """The gaps that have an answer among their candidates, with all of those candidates or some."""

    features: Tensor  # [gaps, candidates, features]
    summary: Tensor  # of all the candidates
    log_counts: Tensor  # [gaps, candidates]: how many candidates each stands for
    gains: Tensor  # [gaps, candidates]: zero but for answers

    @classmethod
    def of(cls, examples: Examples, scores: Tensor | None = None) -> Self:
        """With `scores`, only the answers, the hardest negatives and an even draw of the easy ones."""
        (features, real), hits = examples.inputs, examples.hits * examples.inputs.real
        summary = torch.cat([summarise(part.float()) for part in features.split(32)])
        log_counts = torch.zeros(real.shape, device=real.device).masked_fill(~real, IMPOSSIBLE)
        # A session counts for more the more items it has, but far from in proportion.
        gains = hits / hits.sum(1, keepdim=True).clamp(min=1) ** 0.75
        rows = hits.any(1).nonzero()
        if scores is None:
            return cls(*(column[rows[:, 0]] for column in (features, summary, log_counts, gains)))
        order = (scores + log_counts - IMPOSSIBLE / 10 * hits).argsort(dim=1, descending=True, stable=True)
        at = rows, torch.cat([order[:, :HARDEST], order[:, HARDEST + STEP // 2 :: STEP]], 1)[rows[:, 0]]
        log_counts = log_counts[at]
        log_counts[:, HARDEST:] += math.log(STEP)
        return cls(features[at], summary[rows[:, 0]], log_counts, gains[at])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


def summarise(features: Tensor) -> Tensor:
    """[gaps, 2, features]: the highest and the mean of each gap's candidates."""
    gaps, candidates, width = features.shape
    abreast = math.gcd(candidates, 16)  # PyTorch vectorises only long rows
    rows = features.reshape(gaps, candidates // abreast, abreast * width).amax(1)
    return torch.stack([rows.view(gaps, abreast, width).amax(1), features.mean(1)], 1)
