"""Whether a candidate bundle, of either model, may replace the current one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from torch import Tensor

from nightfill.models.log import to_date
from nightfill.models.metrics import Estimate


class Measured(Protocol):
    def __len__(self) -> int: ...

    def estimates(self) -> dict[str, Estimate]: ...


class Storable(Protocol):
    @property
    def seen_through(self) -> int: ...

    def weights(self) -> Iterable[Tensor]: ...

    def files(self) -> dict[str, bytes]: ...


B_co = TypeVar("B_co", bound=Storable, covariant=True)
B = TypeVar("B", bound=Storable)


@dataclass(frozen=True)
class Trial:
    """Scores on the same queries from one stretch of days."""

    protocol: str
    first_day: int
    last_day: int
    scores: Mapping[str, Measured]


@dataclass(frozen=True)
class Candidate(Generic[B_co]):
    bundle: B_co
    trials: list[Trial]
    promoted: bool
    reason: str


def judge(
    bundle: B, trials: list[Trial], current: B | None, duel: Callable[[B], Trial], metric: str
) -> Candidate[B]:
    """`duel` is given the current bundle, and scores the candidate's `lead_over_current`."""
    if not all(tensor.isfinite().all() for tensor in bundle.weights()):
        return Candidate(bundle, trials, False, "The training diverged: some weights are not finite.")
    if not current:
        return Candidate(bundle, trials, True, "There was no bundle to beat.")
    if current.seen_through > bundle.seen_through:
        reason = f"The current bundle was trained on later days, through {to_date(current.seen_through)}."
        return Candidate(bundle, trials, False, reason)
    trial = duel(current)
    lead = trial.scores["lead_over_current"].estimates()[metric.lower()]
    verdict = "significantly worse than" if lead.high < 0 else "no worse than"
    figures = f"{lead.value:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})"
    reason = f"{metric} is {verdict} the current bundle's: {figures}."
    return Candidate(bundle, [*trials, trial], lead.high >= 0, reason)
