"""What the lists learn besides the ranker. A night with no bundle uses it unfitted."""

from typing import Self

import torch
from torch import nn

from nightfill.list_names import ITEM_LISTS
from nightfill.models.data.interactions import Interactions
from nightfill.models.lists import item_lists
from nightfill.models.lists.audience import Audience
from nightfill.models.lists.due import Due
from nightfill.models.ranking.correction import Correction


class Corrections(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            self.due, self.audience = Due(), Audience()
            self.bought_together, self.similar = (
                Correction(item_lists.FEATURES),
                Correction(item_lists.FEATURES),
            )

    @property
    def of_item_lists(self) -> dict[str, Correction]:
        return {name: getattr(self, name) for name in ITEM_LISTS}

    def fit(self, data: Interactions) -> Self:
        self.due.fit(data)
        self.audience.fit(data)
        for name, correction in self.of_item_lists.items():
            item_lists.fit_item_list(correction, name, data)
        return self
