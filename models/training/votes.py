"""Released bundles added the networks' scores to the scorer's. The scorer can hold that sum itself."""

import torch
from torch import Tensor

from nightfill.models.features import columns as c

VOTERS = {"gap_blend": ["enricher"], "next_blend": ["sasrec", "enricher"]}


def fold_votes(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The same scores, with each vote as a direct weight on the network's columns."""
    tensors = dict(tensors)
    for blend, networks in VOTERS.items():
        votes = tensors.pop(f"{blend}.weights", None)
        if votes is None or f"{blend}.scorer.direct" not in tensors:
            continue
        for key in ("direct", "rest.3.weight", "rest.3.bias"):
            tensors[f"{blend}.scorer.{key}"] = votes[0] * tensors[f"{blend}.scorer.{key}"]
        for network, weights in zip(networks, torch.split(votes[1:], 2), strict=True):
            tensors[f"{blend}.scorer.direct"][c.PARTS[network]] = weights
            tensors[f"{blend}.scorer.standard.scale"][c.PARTS[network]] = 1
    return tensors
