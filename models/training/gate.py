"""Whether a challenger, of either model, may replace the current bundle."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from torch import Tensor

from nightfill.models.data.interactions import to_date
from nightfill.models.evaluation.metrics import Estimate
from nightfill.models.networks.progress import Epoch

Z = 1.96  # standard errors in half of a 95% interval


class Measured(Protocol):
    def __len__(self) -> int: ...

    def estimates(self) -> dict[str, Estimate]: ...


class Storable(Protocol):
    @property
    def seen_through(self) -> int: ...

    def weights(self) -> Iterable[Tensor]: ...

    def files(self) -> dict[str, bytes]: ...


@dataclass(frozen=True)
class Comparison:
    """Several systems' scores on the same queries, from one stretch of days."""

    protocol: str
    first_day: int
    last_day: int
    scores: Mapping[str, Measured]


class Shortfall(NamedTuple):
    """The leads of successive promotions, summed for as long as the sum stays below zero."""

    lead: float = 0.0
    variance: float = 0.0

    def after(self, lead: Estimate) -> "Shortfall":
        variance = ((lead.high - lead.low) / (2 * Z)) ** 2
        total = Shortfall(self.lead + lead.value, self.variance + variance)
        return total if total.lead < 0 else NO_SHORTFALL


NO_SHORTFALL = Shortfall()


@dataclass(frozen=True)
class Challenger[B: Storable]:
    """A newly trained bundle, and the gate's verdict. Stored evaluations call it `candidate`."""

    bundle: B
    comparisons: list[Comparison]  # the first has `candidate`, the baselines and `lead_over_baseline`
    best_baseline: str
    curves: list[Epoch]
    shortfall: Shortfall  # to give to the next training; a refusal leaves it as it was
    promoted: bool = False
    reason: str = ""
    refused_for_score: bool = False  # and for nothing else: the bundle is sound, but scores too low


def decide[B: Storable](
    challenger: Challenger[B], current: B | None, compare: Callable[[B], Comparison], metric: str
) -> Challenger[B]:
    """`compare` is given the current bundle, and scores it as `current`, with the `lead_over_current`."""
    bundle = challenger.bundle
    if not all(tensor.isfinite().all() for tensor in bundle.weights()):
        return replace(challenger, reason="The training diverged: some weights are not finite.")
    if current and current.seen_through > bundle.seen_through:
        reason = f"The current bundle was trained on later days, through {to_date(current.seen_through)}."
        return replace(challenger, reason=reason)
    if current:
        challenger = replace(challenger, comparisons=[*challenger.comparisons, compare(current)])

    def measured(comparison: int, system: str) -> Estimate:
        return challenger.comparisons[comparison].scores[system].estimates()[metric.lower()]

    def refused(reason: str) -> Challenger[B]:
        return replace(challenger, reason=reason, refused_for_score=True)

    score, lead = measured(0, "candidate").value, measured(0, "lead_over_baseline")
    if lead.high < 0:
        return refused(_verdict(metric, f"the {challenger.best_baseline} baseline's", lead))
    # With one item on sale, or none, every system makes the same lists.
    if not score or (lead.low == lead.high == 0 and score < 1):
        reason = f"It cannot be judged: too little was on sale, or no list hit ({metric} {score:.4f})."
        return replace(challenger, reason=reason)
    if not current:
        reason = "There was no bundle to beat."
        return replace(challenger, promoted=True, reason=reason, shortfall=NO_SHORTFALL)
    lead = measured(-1, "lead_over_current")
    reason, total = _verdict(metric, "the current bundle's", lead), challenger.shortfall.after(lead)
    if lead.high < 0:
        return refused(reason)
    if challenger.shortfall.lead and total.lead + Z * total.variance**0.5 < 0:
        return refused(f"{reason} But with earlier promotions it has lost too much: {total.lead:+.4f}.")
    return replace(challenger, promoted=True, reason=reason, shortfall=total)


def _verdict(metric: str, other: str, lead: Estimate) -> str:
    standing = "significantly worse than" if lead.high < 0 else "no worse than"
    return f"{metric} is {standing} {other}: {lead.value:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})."
