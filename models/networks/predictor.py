"""A trained network, ready to answer about the catalog that it is bound to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nightfill.models.data.arrays import Ints
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.network import Network
from nightfill.models.networks.tokens import Tokens

CPU_LOGITS, GPU_LOGITS = 2**22, 2**27  # at once: on a CPU, few enough to stay in its cache
GATHERED_COST = 16  # gathered vectors have to fit a nearer cache than logits
GROUP = 24


class Predictor:
    def __init__(self, network: Network, shortlist: Ints | None = None) -> None:
        """With a `shortlist`, `logits` and `top_items` cover only those items."""
        self.network, self.unknown = network, network.item_rows == 0
        everything = np.arange(len(self.unknown))
        with torch.no_grad():
            self.table = network.item_vectors(network.tensor(everything))
        self.shortlist = everything if shortlist is None else shortlist
        self.outputs = self.table if shortlist is None else self.table[network.tensor(shortlist)]
        self.at_once = CPU_LOGITS if self.unknown.is_cpu else GPU_LOGITS
        self.gaps_at_once = max(48, self.at_once // (len(self.shortlist) or 1))

    def states(self, data: Interactions, gaps: Gaps, fills: Fills = NO_FILLS) -> Tensor:
        """[gaps, width]"""
        tokens = Tokens.for_shoppers(data, self.network.recipe, gaps.user, fills)
        return self.network.states(tokens, gaps, self.table)

    def logits(self, states: Tensor) -> Tensor:
        """[gaps, items], so ask for `gaps_at_once`."""
        return states @ self.outputs.T

    def logits_of(self, states: Tensor, items: Tensor) -> Tensor:
        """Of each gap's own items [gaps, n]."""
        gaps = max(1, self.at_once // (GATHERED_COST * items.shape[1] * states.shape[1]))
        parts = zip(states[:, None].split(gaps), items.split(gaps), strict=True)
        return torch.cat([torch.bmm(some, F.embedding(own, self.table).mT)[:, 0] for some, own in parts])

    def eligible_logits(
        self, states: Tensor, data: Interactions, users: Ints, eligible: Eligibility
    ) -> Iterator[tuple[slice, Tensor]]:
        """Some states at a time, with minus infinity for what may not be suggested to their `users`."""
        closed = self.network.tensor(np.flatnonzero(~eligible.items[self.shortlist]))
        for done in range(0, len(states), self.gaps_at_once):
            rows = slice(done, done + self.gaps_at_once)
            logits = self.logits(states[rows]).index_fill_(1, closed, -torch.inf)
            if not eligible.repeats:
                taken = data.taken[users[rows]][:, self.shortlist]
                logits[tuple(map(self.network.tensor, taken.nonzero()))] = -torch.inf
            yield rows, logits

    def top_items(
        self, states: Tensor, data: Interactions, users: Ints, eligible: Eligibility, count: int
    ) -> Ints:
        """[states, count]: the best eligible items of the vocabulary."""
        known = replace(eligible, items=eligible.items & ~self.unknown.cpu().numpy())
        batches = self.eligible_logits(states, data, users, known)
        return self.shortlist.take(torch.cat([top(logits, count) for _, logits in batches]).cpu().numpy())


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
