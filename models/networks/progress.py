"""What a training shows while it runs, and the curves that it leaves."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from torch import Tensor


class Track(Protocol):
    """Shows progress."""

    def __call__[T](self, steps: Iterable[T], label: str) -> Iterable[T]: ...


class Epoch(NamedTuple):
    """A point on a training curve. A model is fitted several times, and each fit starts at epoch 1."""

    model: str  # enricher, sasrec, gap scorer, list scorer, ...
    epoch: int
    loss: float | None  # the mean over its batches; None if that is not finite
    validation: float | None  # None for a fit that does not stop early


@dataclass
class Progress:
    track: Track = lambda steps, label: steps
    curves: list[Epoch] = field(default_factory=list)

    def record(self, model: str, epoch: int, losses: Sequence[Tensor], validation: float | None) -> None:
        loss = float(sum(losses)) / len(losses) if losses else math.nan
        self.curves.append(Epoch(model, epoch, loss if math.isfinite(loss) else None, validation))
