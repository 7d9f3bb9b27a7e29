"""HR@10 and NDCG@10, with intervals bootstrapped over shoppers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.data.splits import Cases

K = 10
RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Scores:
    """One row for each query. Two systems' scores on the same queries can be subtracted."""

    user: Ints
    hr: Floats
    ndcg: Floats

    @classmethod
    def of(cls, cases: Cases, ranked: Ints) -> Self:
        return cls.of_hits(cases, cases.hits(ranked[:, :K]))

    @classmethod
    def of_hits(cls, cases: Cases, hits: Bools) -> Self:
        discount = 1 / np.log2(np.arange(K) + 2)
        ideal = np.cumsum(discount)[np.minimum(cases.answer_counts, K) - 1]
        ndcg = hits @ discount[: hits.shape[1]] / ideal
        return cls(cases.gaps.user, hits.any(axis=1).astype(float), ndcg)[cases.answer_counts > 0]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: slice | Bools) -> Self:
        return type(self)(self.user[rows], self.hr[rows], self.ndcg[rows])

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.user, self.hr - other.hr, self.ndcg - other.ndcg)

    def estimates(self) -> dict[str, Estimate]:
        return {f"hr@{K}": estimate(self.user, self.hr), f"ndcg@{K}": estimate(self.user, self.ndcg)}


@dataclass(frozen=True)
class CalibrationBin:
    """Top fills of like confidence, and which of them were right."""

    user: Ints
    confidence: Floats
    right: Floats

    def __len__(self) -> int:
        return len(self.user)

    def estimates(self) -> dict[str, Estimate]:
        return {"confidence": estimate(self.user, self.confidence), "right": estimate(self.user, self.right)}


def calibration_bins(cases: Cases, ranked: Ints, confidences: Floats) -> dict[str, CalibrationBin]:
    """The top fills in ten groups, from the least confident to the most."""
    confidence, right = confidences[:, 0], cases.hits(ranked[:, :1])[:, 0].astype(float)
    groups = np.array_split(np.argsort(confidence, kind="stable"), 10)
    return {
        f"tenth {number}": CalibrationBin(cases.gaps.user[group], confidence[group], right[group])
        for number, group in enumerate(groups, 1)
    }


def estimate(user: Ints, values: Floats) -> Estimate:
    """The mean and its 95% interval. A shopper's queries are not independent, so they are drawn together."""
    _, shopper = np.unique(user, return_inverse=True)
    sums, counts = np.bincount(shopper, values), np.bincount(shopper)
    random = np.random.default_rng(0)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / counts[draw].sum() for draw in draws], [0.025, 0.975])
    return Estimate(float(values.mean()), float(low), float(high))
