"""Linear item models: an item's score is a weighted sum over the items that the shopper took near the gap."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from nightfill.models.data.arrays import Ints, offsets, spans
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions

BEST_SELLERS = 2048  # a fit costs their cube
RIDGE = 200.0
HALF_LIFE = 30.0  # in days, for lists. Fills lie anywhere in time, so theirs forgets nothing
READ_ENTRIES = 200
SESSION_DECAYS = (0.9, 0.4)  # for a score from the whole history, and one from the sessions near the gap


class Linear:
    """Knows only `items`. The product of the `factors` is its weights [items, items]."""

    def __init__(self, items: Ints, catalog_size: int, factors: Sequence[Tensor], unit: float) -> None:
        """`unit` is a score that is just worth telling from zero."""
        self.items, self.factors, self.unit = items, factors, unit
        self.rows = np.full(catalog_size, -1)
        self.rows[items] = np.arange(len(items))

    def scores(self, data: Interactions, gaps: Gaps) -> Tensor:
        """[one for each of SESSION_DECAYS, gaps, items]"""
        first, end = data.start[gaps.user], data.start[gaps.user + 1]
        start = np.maximum(first, np.minimum(gaps.cut - READ_ENTRIES // 2, end - READ_ENTRIES))
        entry, gap = spans(start, np.minimum(end, start + READ_ENTRIES))
        known = self.rows[data.item[entry]] >= 0
        entry, gap = entry[known], gap[known]
        cut = gaps.cut[gap]
        sessions = np.abs(data.session[entry] - data.session[cut - (entry < cut)])
        device, scores = self.factors[0].device, []
        rows = torch.as_tensor(self.rows[data.item[entry]], device=device)
        starts = torch.as_tensor(offsets(np.bincount(gap, minlength=len(gaps)))[:-1], device=device)
        for decay in SESSION_DECAYS:
            weights = decay**sessions + 1e-6
            weights /= np.sqrt(np.bincount(gap, weights**2))[gap]
            shares = torch.as_tensor(weights.astype(np.float32), device=device)
            summed = F.embedding_bag(rows, self.factors[0], starts, mode="sum", per_sample_weights=shares)
            scores.append(reduce(torch.matmul, self.factors[1:], summed))
        return torch.stack(scores)


def ease(panel: Interactions, recent: bool, device: torch.device) -> Linear:
    """EASE (Steck 2019) over the best sellers: a ridge regression of each on the others."""
    taken = panel.where(panel.target)
    weights = 0.5 ** ((panel.last_day - taken.day) / HALF_LIFE) if recent else np.ones(len(taken))
    shape = len(panel.user_ids), len(panel.catalog)
    counts = sparse.csc_array((weights.astype(np.float32), (taken.user, taken.item)), shape).sqrt()
    sold = counts.minimum(1).power(2).sum(0)
    items = np.argsort(-sold, kind="stable")[: min(BEST_SELLERS, max(1, np.count_nonzero(sold)))]
    counts = counts[:, items]
    gram = torch.as_tensor((counts.T @ counts).toarray(), device=device).contiguous()
    gram += RIDGE * torch.eye(len(items), device=device)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    regression = torch.eye(len(items), device=device) - inverse / inverse.diagonal()
    return Linear(items, len(panel.catalog), [regression.contiguous()], unit=0.002)
