"""Comparing the two groups of a holdout experiment, with intervals that may be read every day.

The noise is cut by regressing on what each shopper did before (CUPED). The interval is a normal-mixture
confidence sequence, whose clock is the precision of the relative lift.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from nightfill.models.data.arrays import Bools, Floats, Ints, hash_texts, scatter

ALPHA, POWER = 0.05, 0.8
LIFT = 0.05  # the one whose finding `days_left` waits for
PRIOR_LIFT = 0.1  # the scale of the mixture. It must not be chosen after a look at the result
EARLIER_DAYS = (1, 28, 91, 364)  # how far back each window of earlier spending reaches
FEWEST_BUYERS = 20  # in each group, for the normal approximation
FEWEST_DAYS = 7  # for a forecast, since a shop's days differ


def draw_control(user_ids: Iterable[str], experiment: str, share: float) -> Bools:
    """Whether each falls in the control group. Another experiment's draw is independent."""
    return scatter(hash_texts(user_ids), int(hash_texts([experiment])[0])) < share


class Groups(NamedTuple):
    """[shoppers]. One who is neither control nor treated is left out."""

    control: Bools
    treated: Bools
    propensity: Floats  # the chance of having been treated, given that they are not left out


def groups_of(shopper: Ints, control: Bools, share: Floats) -> Groups:
    """From each draw. A shopper who logs in brings along the draws made for them as a guest.

    Two draws agree far more often on the larger group, so leaving out the others would crowd that group with
    people who use several devices. The propensity makes up for that, and for a change of the share.
    """
    draws, controls = np.bincount(shopper), np.bincount(shopper, control)
    log_odds = np.bincount(shopper, np.log(share / (1 - share)))
    return Groups(controls == draws, controls == 0, 1 / (1 + np.exp(log_odds)))


def totals(shopper: Ints, age: Ints, amount: Floats, days: Ints) -> Floats:
    """[2, shoppers]: the sums in each half of their `days` in the experiment.

    `age` counts from the day on whose night the shopper was assigned, so age 0 is still before.
    """
    span = days[shopper]
    return _summed(2 * age > span, shopper, amount * ((age > 0) & (age <= span)), (2, len(days)))


def earlier_totals(shopper: Ints, age: Ints, amount: Floats, shoppers: int) -> Floats:
    """[windows, shoppers]: the sums in each of the `EARLIER_DAYS`, less those in the one before."""
    window = np.searchsorted(EARLIER_DAYS[:-1], -age, side="right")
    counted = (age <= 0) & (-age < EARLIER_DAYS[-1])
    return _summed(window, shopper, amount * counted, (len(EARLIER_DAYS), shoppers))


def _summed(row: Ints | Bools, shopper: Ints, amount: Floats, shape: tuple[int, int]) -> Floats:
    sums = np.bincount(row * shape[1] + shopper, amount, math.prod(shape))
    return np.asarray(sums, float).reshape(shape)


class Regression:
    """Of totals on earlier ones. The groups play no part in it, so overfitting cannot favour either."""

    def __init__(self, earlier: Floats, days: Ints) -> None:
        self.elapsed = int(days.max())
        covariates = np.vstack([np.ones(len(days)), days, earlier * days])
        # Money and counts are orders of magnitude apart.
        self._covariates = covariates / np.linalg.norm(covariates, axis=1, keepdims=True).clip(1e-12)
        self._inverse = np.linalg.pinv(self._covariates @ self._covariates.T, 1e-10, hermitian=True)

    def residuals(self, values: Floats) -> Floats:
        return np.asarray(values - (self._inverse @ (self._covariates @ values)) @ self._covariates)


@dataclass(frozen=True)
class Effect:
    """For each shopper. There is no interval, and no adjustment, until each group has enough buyers."""

    control: float
    treated: float
    low: float | None = None  # of the difference
    high: float | None = None
    days_left: float | None = None  # until a `LIFT` would likely show: infinite if it never will


def effect(halves: Floats, regression: Regression, treated: Bools, propensity: Floats) -> Effect:
    """From a metric's `totals`. Both groups must have shoppers."""
    outcome, luck = halves[0] + halves[1], treated - propensity
    buyers = outcome != 0
    if min(np.count_nonzero(buyers & group) for group in (treated, ~treated)) < FEWEST_BUYERS:
        means = (np.average(outcome[group], weights=np.abs(luck[group])) for group in (~treated, treated))
        return Effect(*map(float, means))

    residual, overlap = regression.residuals(outcome), propensity * (1 - propensity)
    scale = float(luck @ treated - luck.sum() * treated.mean())
    difference = float(luck @ residual / scale)
    control = float((overlap @ outcome - difference * (overlap @ treated)) / overlap.sum())
    # The first is too small if a huge buyer fell in the small group, and the second if none did.
    squares = residual**2
    error = math.sqrt(max(overlap @ squares, luck**2 @ squares)) / abs(scale)
    if control <= 0 or error < 1e-9 * control:
        return Effect(control, control + difference)
    radius, wait = error * _boundary(error / control), None
    if regression.elapsed >= FEWEST_DAYS:
        first = regression.residuals(halves[0])
        lasting = float(np.clip(4 * (first @ residual - first @ first) / squares.sum(), 0, 1))
        wait = _days_left(error / control, lasting, regression.elapsed)
    return Effect(control, control + difference, difference - radius, difference + radius, wait)


def _boundary(error: float) -> float:
    """How many standard errors the interval reaches each way, given that of the relative lift."""
    information = (PRIOR_LIFT / error) ** 2
    return math.sqrt((1 + 1 / information) * math.log((1 + information) / ALPHA**2))


def _days_left(error: float, lasting: float, elapsed: int) -> float:
    """Only noise averages out with time, not the `lasting` share of the variance, which both halves have."""
    needed = brentq(lambda e: e * (_boundary(e) + ndtri(POWER)) - LIFT, LIFT / 100, LIFT)
    ratio = (needed / error) ** 2
    if ratio >= 1:
        return 0
    return math.ceil(elapsed * (1 - ratio) / (ratio - lasting)) if ratio > lasting else math.inf
