"""Negative sampling."""

import numpy as np
from torch import Tensor

from nightfill.models.data.arrays import Ints
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.network import Network

SAMPLED_NEGATIVES = 768


class NegativeSampler:
    """The items that an answer has to beat: all, a sample that leans to popular ones, or one each."""

    def __init__(self, network: Network, data: Interactions, random: np.random.Generator) -> None:
        self.network, self.random, self.items = network, random, np.flatnonzero(data.seen)
        weight = np.sqrt(np.bincount(data.item)[self.items])
        self.chance = weight / weight.sum()
        self.cumulative = np.cumsum(self.chance)[:-1]

    def draw(self, answers: int) -> tuple[Ints, Tensor]:
        """Negatives, and the log of how often each is expected in the draw."""
        loss, certain = self.network.recipe.loss, self.network.tensor(np.float32(0))
        if loss == "binary":
            return self.random.choice(self.items, answers), certain
        if loss == "softmax" or len(self.items) <= SAMPLED_NEGATIVES:
            return self.items, certain
        drawn = np.searchsorted(self.cumulative, self.random.random(SAMPLED_NEGATIVES))
        expected = self.chance[drawn] * SAMPLED_NEGATIVES
        return self.items[drawn], self.network.tensor(np.log(expected).astype("f"))
