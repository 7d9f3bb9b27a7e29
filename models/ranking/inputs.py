"""What a blend reads of some gaps' candidates, and what it is fitted on."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from nightfill.models.features import columns as c

# Added before the logarithm: below these, a count is as good as zero.
FLOORS = torch.full((c.FEATURES,), 0.03)
FLOORS[c.COUNTED :] = 1  # which leaves the learned parts' columns at zero
FLOORS[c.ALIKE : c.ALIKE_SHOPPERS] = 2e-4
FLOORS[[c.FOLLOWS, c.PRECEDES, c.GAP_ALIKE, c.GAP_IN_STEP]] = 3e-3
FLOORS[[c.OWN_COUNT, c.OWN_PREVIOUS, c.OWN_NEXT, c.SHOP_INSIDE, c.SHOP_DAYS_UNTIL, c.SHOP_AGE]] = 0.3
FLOORS[c.OWN_DAYS_SINCE : c.ALIKE] = FLOORS[[c.SHOP_EVE, c.SHOP_INTERVAL, c.GAP_INTERVAL]] = 0.3
FLOORS[c.DISCOUNT : c.PRICE_DISTANCE + 1] = 0.1


class Inputs(NamedTuple):
    """All that is known about the candidates of some gaps."""

    features: Tensor  # [gaps, candidates, FEATURES]: the counts as logarithms, then the parts' columns
    real: Tensor  # [gaps, candidates]: false for padding

    def features_of(self, slots: Tensor) -> Tensor:
        """Of one candidate in each gap."""
        return self.features[torch.arange(len(slots), device=slots.device), slots].float()

    def without_repeats(self) -> Self:
        """Only the items that the shopper has never taken are left real."""
        return self._replace(real=self.real & (self.features[..., c.OWN_COUNT] < 0))


class Examples(NamedTuple):
    """Inputs with their labels."""

    inputs: Inputs
    hits: Tensor  # [gaps, candidates]

    def where(self, rows: slice) -> Self:
        return type(self)(Inputs(*(column[rows] for column in self.inputs)), self.hits[rows])

    def without_repeats(self) -> Self:
        inputs = self.inputs.without_repeats()
        return type(self)(inputs, self.hits & inputs.real)


def logarithms(counts: Tensor) -> Tensor:
    """In place."""
    return counts.add_(FLOORS.to(counts.device)).log_()
