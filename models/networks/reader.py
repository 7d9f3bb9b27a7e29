"""A trained network, ready to answer about the catalog that it is bound to."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nightfill.models.arrays import Ints
from nightfill.models.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.log import Log
from nightfill.models.networks.network import Network
from nightfill.models.networks.tokens import Tokens


class Reader:
    def __init__(self, network: Network) -> None:
        self.network, self.unknown = network, network.item_rows == 0
        with torch.no_grad():
            self.table = network.item_vectors(network.tensor(np.arange(len(self.unknown))))

    def states(self, log: Log, gaps: Gaps, fills: Fills = NO_FILLS) -> Tensor:
        tokens = Tokens.for_shoppers(log, self.network.recipe, gaps.user, fills)
        return self.network.states(tokens, gaps, self.table)

    def logits(self, states: Tensor) -> Tensor:
        """[gaps, items], so ask for few gaps at a time."""
        return states @ self.table.T

    def logits_of(self, states: Tensor, items: Tensor) -> Tensor:
        """Of each gap's own items [gaps, n]."""
        return torch.bmm(states[:, None], F.embedding(items, self.table).mT)[:, 0]

    def favourites(self, states: Tensor, barred: Tensor, count: int) -> Ints:
        open_logits = self.logits(states).masked_fill_(barred | self.unknown, -torch.inf)
        return open_logits.topk(min(count, len(self.table))).indices.cpu().numpy()
