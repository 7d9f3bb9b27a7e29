"""One score for each candidate, from the evidence and the networks' opinions."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.arrays import Bools
from nightfill.models.evidence import columns as c
from nightfill.models.networks.training import Track

IMPOSSIBLE = -1e4
OPINION_COLUMNS = 2  # a network's log-probability, and whether the item is outside its vocabulary
BATCH, WEIGHED_AT_ONCE = 48, 32
WITHIN_REACH = 0.01  # a share of the probability

# Added before the logarithm: below these, a count is as good as zero.
FLOORS = torch.full((c.FEATURES,), 0.03)
FLOORS[c.ALIKE : c.ALIKE_SHOPPERS] = 2e-4
FLOORS[[c.FOLLOWS, c.PRECEDES, c.GAP_ALIKE, c.GAP_IN_STEP]] = 3e-3
FLOORS[[c.OWN_COUNT, c.OWN_PREVIOUS, c.OWN_NEXT, c.SHOP_INSIDE, c.SHOP_DAYS_UNTIL, c.SHOP_AGE]] = 0.3
FLOORS[c.OWN_DAYS_SINCE : c.ALIKE] = 0.3


class Sheet(NamedTuple):
    """All that is known about the candidates of some gaps."""

    evidence: Tensor  # [gaps, candidates, FEATURES], as logarithms
    opinions: Tensor  # [gaps, candidates, OPINION_COLUMNS for each network]
    real: Tensor  # [gaps, candidates]: false for padding

    def evidence_for(self, slots: Tensor) -> Tensor:
        """Of one candidate in each gap."""
        return self.evidence[torch.arange(len(slots), device=slots.device), slots].float()


class Lessons(NamedTuple):
    sheet: Sheet
    hits: Tensor  # [gaps, candidates]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        sheet = Sheet(*(torch.cat(columns) for columns in zip(*(part.sheet for part in parts), strict=True)))
        return cls(sheet, torch.cat([part.hits for part in parts]))

    def where(self, keep: Bools) -> Self:
        rows = torch.as_tensor(keep, device=self.hits.device)
        return type(self)(Sheet(*(column[rows] for column in self.sheet)), self.hits[rows])


def logarithms(counts: Tensor) -> Tensor:
    return (counts[..., : c.FEATURES] + FLOORS.to(counts.device)).log_()


class Standardiser(nn.Module):
    mean: Tensor
    scale: Tensor  # zero for a column that never varied, and for all before fitting

    def __init__(self, features: int = c.FEATURES) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.zeros(features))

    def forward(self, evidence: Tensor) -> Tensor:
        return (evidence - self.mean) * self.scale

    def fit(self, evidence: Tensor) -> None:
        spread, self.mean = torch.std_mean(evidence, 0, correction=0)
        self.scale = (spread > 1e-3) / spread.clamp(min=0.3)


class Weigher(nn.Module):
    """Scores candidates by their evidence. No network is involved, so any past day can teach it."""

    def __init__(self, features: int = c.FEATURES) -> None:
        super().__init__()
        self.standard = Standardiser(features)
        self.first = nn.Linear(features, 64)
        self.field = nn.Linear(2 * features, 64)  # what the other candidates are like
        nn.init.zeros_(self.field.weight)
        self.rest = nn.Sequential(nn.SiLU(), nn.Linear(64, 32), nn.SiLU(), nn.Linear(32, 1))
        self.direct = nn.Parameter(torch.zeros(features))

    def forward(self, evidence: Tensor) -> Tensor:
        best, usual = self.standard(_highest(evidence)), self.standard(evidence.mean(1))
        field = self.field(torch.cat([0.1 * best, 0.3 * usual], 1))
        # Standardising the weights, not the far larger input.
        weight = self.first.weight * self.standard.scale
        hidden: Tensor = self.rest(
            F.linear(evidence, weight) + (self.first.bias - weight @ self.standard.mean + field)[:, None]
        )
        return hidden[..., 0] + evidence @ (self.direct * self.standard.scale)

    def taught(self, lessons: Lessons, epochs: int, rate: float, seed: int, track: Track) -> Self:
        """A trained copy."""
        weigher, (evidence, _, real) = copy.deepcopy(self), lessons.sheet
        rows = lessons.hits.any(1).nonzero()[:, 0]
        if not len(rows):
            return weigher
        if not weigher.standard.scale.any():
            sample = rows[:: 1 + len(rows) // 500]
            weigher.standard.fit(evidence[sample][real[sample]].float())
        optimizer = torch.optim.AdamW(weigher.parameters(), weight_decay=0.05, fused=True)
        random, steps = np.random.default_rng(seed), -(-len(rows) // BATCH)
        for epoch in track(range(epochs), "Weighing the evidence"):
            for step, batch in enumerate(rows[random.permutation(len(rows))].split(BATCH)):
                optimizer.param_groups[0]["lr"] = rate * (1 - (epoch + step / steps) / epochs)
                optimizer.zero_grad()
                _loss(weigher(evidence[batch].float()), real[batch], lessons.hits[batch]).backward()
                optimizer.step()
        return weigher


class Blend(nn.Module):
    """Adds the named networks' opinions to the weigher's score. With no weigher, they rank alone."""

    # How hard a fit is held to the trust before it. A week is few lessons, and a tenth too much trust
    # in a network costs more than that network gains.
    RIDGE, NETWORK_RIDGE = 1.0, (200.0, 20.0)

    def __init__(self, networks: Sequence[str], weigher: Weigher | None, opinion: float = 0.0) -> None:
        """`opinion` is the trust in each network before any fit."""
        super().__init__()
        self.networks, self.weigher = tuple(networks), weigher
        start = [1.0] + [opinion, 0.0] * len(networks) if weigher else [0.0] + [1.0, -30.0] * len(networks)
        self.trust = nn.Parameter(torch.tensor(start))

    def forward(self, sheet: Sheet) -> Tensor:
        """Log-probabilities over each gap's candidates."""
        return (self._voices(sheet) @ self.trust).masked_fill(~sheet.real, IMPOSSIBLE).log_softmax(1)

    @torch.no_grad()
    def _voices(self, sheet: Sheet) -> Tensor:
        weighed = sheet.real * 0.0
        if self.weigher:
            weighed = torch.cat(
                [self.weigher(part.float()) for part in sheet.evidence.split(WEIGHED_AT_ONCE)]
            )
        return torch.cat([weighed[..., None], sheet.opinions], 2)

    def fit(self, lessons: Lessons) -> None:
        """Set the trust in each voice, from lessons that none of them was trained on."""
        if self.weigher and lessons.hits.any():
            voices, start = self._voices(lessons.sheet), self.trust.detach().clone()
            ridge = start.new_tensor([self.RIDGE, *self.NETWORK_RIDGE * len(self.networks)])
            _minimise(
                self.trust,
                lambda: (
                    _loss(voices @ self.trust, lessons.sheet.real, lessons.hits)
                    + ridge @ (self.trust - start).square() / len(voices)
                ),
            )


class Calibration(nn.Module):
    """From a pick's share of the blend's probability to its chance of being right.

    A share says how a pick stands among the candidates, not how good the best of them is. The evidence
    for a gap's top pick says that, and it moves all the gap's picks alike, so their order holds.
    """

    RANK_WEIGHTS = (1.0, 0.3, 0.2, 0.1, 0.1)

    def __init__(self) -> None:
        super().__init__()
        self.standard = Standardiser()
        self.weights = nn.Parameter(torch.zeros(2 + c.FEATURES))  # log slope, intercept, then the evidence's

    def forward(self, log_shares: Tensor, top_evidence: Tensor) -> Tensor:
        """Log-odds [gaps, picks]."""
        offset: Tensor = self.standard(top_evidence) @ self.weights[2:] + self.weights[1]
        return self.weights[0].exp() * log_shares.exp().logit(1e-6) + offset[:, None]

    def fit(self, blend: Blend, lessons: Lessons, ridge: float = 1000) -> None:
        """`ridge` holds the evidence's weights to the last fit's. The slope and the intercept are free."""
        with torch.no_grad():
            log_shares, picks = blend(lessons.sheet).topk(len(self.RANK_WEIGHTS))
        top_evidence, right = lessons.sheet.evidence_for(picks[:, 0]), lessons.hits.gather(1, picks).float()
        counts = lessons.sheet.real.gather(1, picks) * right.new_tensor(self.RANK_WEIGHTS)
        if not self.standard.scale.any():
            self.standard.fit(top_evidence)
        start = self.weights.detach().clone()

        def objective() -> Tensor:
            misfit = F.binary_cross_entropy_with_logits(
                self(log_shares, top_evidence), right, counts, reduction="sum"
            )
            squares = (self.weights - start).square()
            return (misfit + 0.5 * squares[:2].sum() + ridge * squares[2:].sum()) / len(right)

        _minimise(self.weights, objective)


def _highest(evidence: Tensor) -> Tensor:
    """`evidence.amax(1)`, over several candidates side by side: PyTorch vectorises only long rows."""
    gaps, candidates, features = evidence.shape
    abreast = math.gcd(candidates, 16)
    rows = evidence.reshape(gaps, candidates // abreast, abreast * features).amax(1)
    return rows.view(gaps, abreast, features).amax(1)


def _loss(scores: Tensor, real: Tensor, hits: Tensor) -> Tensor:
    """Cross-entropy that cares little for answers too far down to reach a list."""
    log_shares = scores.masked_fill(~real, IMPOSSIBLE).log_softmax(1)
    gains = 0.15 * log_shares + torch.logaddexp(log_shares, log_shares.new_tensor(WITHIN_REACH).log())
    # A session counts for more the more items it has, but far from in proportion.
    weights = hits / hits.sum(1, keepdim=True).clamp(min=1) ** 0.75
    return -(gains * weights).sum() / weights.sum()


def _minimise(parameter: Tensor, objective: Callable[[], Tensor]) -> None:
    optimizer = torch.optim.LBFGS([parameter], max_iter=40, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = objective()
        loss.backward()
        return loss.detach()

    optimizer.step(evaluate)
