"""The learned parts. Each nominates candidates, and gives the scorer some columns about all of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nightfill.models.data.arrays import Ints
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.features.linear import Linear
from nightfill.models.networks.predictor import Predictor, top
from nightfill.models.ranking.sample import IMPOSSIBLE

NETWORKS = ("sasrec", "enricher")
UNLIKELY = -20.0


class Reading(NamedTuple):
    """What a part makes of a batch of gaps."""

    nominees: Ints  # [gaps, n]
    describe: Callable[[Tensor], Tensor]  # from candidates [gaps, n] to its columns [gaps, n, columns]


class Request(NamedTuple):
    data: Interactions
    gaps: Gaps
    batches: Sequence[slice]
    fills: Fills
    eligible: Eligibility  # to be nominated


def read_network(predictor: Predictor, request: Request, nominees: int) -> Iterator[Reading]:
    data, gaps, batches, fills, eligible = request
    # Only SASRec reads fills, so that no guess feeds another.
    states = predictor.states(data, gaps, fills if predictor.network.causal else NO_FILLS)

    def describe(rows: slice, items: Tensor) -> Tensor:
        logits = predictor.logits_of(states[rows], items.clamp(min=0))
        log_shares = logits.masked_fill(items < 0, IMPOSSIBLE).log_softmax(1).clamp(min=UNLIKELY)
        # Zero is then an even share, which is all that can be said where the network is not read.
        return torch.stack([log_shares + math.log(items.shape[1]), predictor.unknown[items].float()], 2)

    for rows in batches:
        users = gaps.user[rows]
        best = np.zeros((len(users), 0), np.int64)
        if nominees:
            best = predictor.top_items(states[rows], data, users, eligible, nominees)
        yield Reading(best, partial(describe, rows))


def read_linear(linear: Linear, request: Request, nominees: int) -> Iterator[Reading]:
    data, gaps, batches, _, eligible = request
    tensor = partial(torch.as_tensor, device=linear.factors[0].device)
    places, closed = tensor(linear.rows), tensor(np.flatnonzero(~eligible.items[linear.items]))

    def describe(scores: Tensor, items: Tensor) -> Tensor:
        place = places[items][None]
        found = scores.gather(2, place.clamp(min=0).expand(len(scores), -1, -1)) * (place >= 0)
        return torch.cat([(found / linear.unit).asinh(), (place < 0).float()]).permute(1, 2, 0)

    for rows in batches:
        scores = linear.scores(data, gaps[rows])
        open_scores = scores.sum(0).index_fill_(1, closed, -torch.inf)
        open_scores[tuple(map(tensor, data.taken[gaps.user[rows]][:, linear.items].nonzero()))] = -torch.inf
        yield Reading(linear.items[top(open_scores, nominees).cpu().numpy()], partial(describe, scores))
