"""A trained network, ready to answer about the catalog that it is bound to."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nightfill.models.arrays import Bools, Ints, spans
from nightfill.models.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.log import Log
from nightfill.models.networks.network import Network
from nightfill.models.networks.tokens import Tokens

LOGITS_AT_ONCE = {"cpu": 2**22, "cuda": 2**27}  # on a CPU, few enough to stay in its cache
GROUP = 24


class Reader:
    def __init__(self, network: Network) -> None:
        self.network, self.unknown = network, network.item_rows == 0
        self.gaps_at_once = max(48, LOGITS_AT_ONCE[self.unknown.device.type] // len(self.unknown))
        with torch.no_grad():
            self.table = network.item_vectors(network.tensor(np.arange(len(self.unknown))))

    def states(self, log: Log, gaps: Gaps, fills: Fills = NO_FILLS) -> Tensor:
        tokens = Tokens.for_shoppers(log, self.network.recipe, gaps.user, fills)
        return self.network.states(tokens, gaps, self.table)

    def logits(self, states: Tensor) -> Tensor:
        """[gaps, items], so ask for `gaps_at_once`."""
        return states @ self.table.T

    def logits_of(self, states: Tensor, items: Tensor) -> Tensor:
        """Of each gap's own items [gaps, n]."""
        return torch.bmm(states[:, None], F.embedding(items, self.table).mT)[:, 0]

    def favourites(
        self, states: Tensor, log: Log, users: Ints, allowed: Bools, repeats: bool, count: int
    ) -> Ints:
        """The best of the whole catalog for each state, which is that of the shopper in `users`."""
        allowed, found = allowed & ~self.unknown.cpu().numpy(), []
        for done in range(0, len(states), self.gaps_at_once):
            rows = slice(done, done + self.gaps_at_once)
            barred = self.network.tensor(barred_items(log, users[rows], allowed, repeats))
            found.append(top(self.logits(states[rows]).masked_fill_(barred, -torch.inf), count))
        return torch.cat(found).cpu().numpy()


def barred_items(log: Log, users: Ints, allowed: Bools, repeats: bool) -> Bools:
    """[users, items], so ask for few users at a time."""
    users, asked = np.unique(users, return_inverse=True)  # a shopper with many gaps is looked up once
    barred = np.tile(~allowed, (len(users), 1))
    if not repeats:
        entries, row = spans(log.start[users], log.start[users + 1])
        taken = log.target[entries]
        barred[row[taken], log.item[entries[taken]]] = True
    return barred[asked]


def top(logits: Tensor, count: int) -> Tensor:
    """As `topk`'s indices, but faster: they lie in the groups of columns with the `count` best maxima."""
    rows, width = logits.shape
    groups = width // GROUP
    if groups <= count:
        return logits.topk(min(count, width)).indices
    columns = torch.arange(width, device=logits.device)
    best = logits[:, : groups * GROUP].unflatten(1, (GROUP, groups)).amax(1).topk(count).indices
    members = (best[..., None] + groups * columns[:GROUP]).flatten(1)
    contenders = torch.cat([members, columns[groups * GROUP :].expand(rows, -1)], 1)
    return contenders.gather(1, logits.gather(1, contenders).topk(count).indices)
