"""What a blend reads of some gaps' candidates, and what it is fitted on."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from nightfill.models.data.arrays import Bools
from nightfill.models.features import columns as c

# Added before the logarithm: below these, a count is as good as zero.
FLOORS = torch.full((c.FEATURES,), 0.03)
FLOORS[c.ALIKE : c.ALIKE_SHOPPERS] = 2e-4
FLOORS[[c.FOLLOWS, c.PRECEDES, c.GAP_ALIKE, c.GAP_IN_STEP]] = 3e-3
FLOORS[[c.OWN_COUNT, c.OWN_PREVIOUS, c.OWN_NEXT, c.SHOP_INSIDE, c.SHOP_DAYS_UNTIL, c.SHOP_AGE]] = 0.3
FLOORS[c.OWN_DAYS_SINCE : c.ALIKE] = 0.3


class Inputs(NamedTuple):
    """All that is known about the candidates of some gaps."""

    features: Tensor  # [gaps, candidates, FEATURES], as logarithms
    network_scores: Tensor  # [gaps, candidates, NETWORK_COLUMNS for each network]
    real: Tensor  # [gaps, candidates]: false for padding

    def features_of(self, slots: Tensor) -> Tensor:
        """Of one candidate in each gap."""
        return self.features[torch.arange(len(slots), device=slots.device), slots].float()


class Examples(NamedTuple):
    """Inputs with their labels."""

    inputs: Inputs
    hits: Tensor  # [gaps, candidates]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        inputs = Inputs(*map(torch.cat, zip(*(part.inputs for part in parts), strict=True)))
        return cls(inputs, torch.cat([part.hits for part in parts]))

    def where(self, keep: Bools) -> Self:
        rows = torch.as_tensor(keep, device=self.hits.device)
        return type(self)(Inputs(*(column[rows] for column in self.inputs)), self.hits[rows])


def logarithms(counts: Tensor) -> Tensor:
    return (counts[..., : c.FEATURES] + FLOORS.to(counts.device)).log_()
