"""The last four weeks' purchases, and the shares of them that each list and each simple rule held."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

from nightfill.jobs.monitoring.hits import Comparison, Purchases

RULES = {"most_bought": "their own most bought", "trending": "best sellers"}
MOST_CURRENCIES = 3


@dataclass(frozen=True)
class Shares:
    """None where there is nothing to take a share of."""

    purchases: float
    repeats: float | None
    new: float | None
    revenue: dict[str, float]  # by currency

    @classmethod
    def of(cls, held: Sequence[Purchases], bought: Sequence[Purchases], currencies: Sequence[str]) -> Self:
        part, whole = sum(held, Purchases()), sum(bought, Purchases())
        return cls(
            part.count / whole.count,
            part.repeats / whole.repeats if whole.repeats else None,
            part.new / whole.new if whole.new else None,
            {
                name: part.revenue.get(name, 0) / whole.revenue[name]
                for name in currencies
                if name in whole.revenue
            },
        )


@dataclass(frozen=True)
class Foresight:
    first_day: date
    last_day: date
    visits: int
    bought: Purchases
    currencies: Sequence[str]  # the most used first
    lists: dict[str, Shares]
    rules: dict[str, Shares]  # the best first
    margin: float  # of the 95% interval of for_you's lead over the best rule, in purchases' share

    @classmethod
    def of(cls, days: Sequence[Comparison]) -> Self | None:
        """A list that came or went meanwhile is judged on the days that it had."""
        if not (days := [day for day in days if day.rules.keys() >= RULES.keys()]):
            return None
        paying = sum((Counter(day.currency_visits) for day in days), Counter[str]())
        currencies = [name for name, _ in paying.most_common(MOST_CURRENCIES)]
        bought, visits = [day.bought for day in days], sum(day.visits for day in days)
        lists = {}
        for name in dict.fromkeys(["for_you", *(name for day in days for name in day.lists)]):
            its = [day for day in days if name in day.lists]
            lists[name] = Shares.of([day.lists[name] for day in its], [day.bought for day in its], currencies)
        rules = {name: Shares.of([day.rules[name] for day in days], bought, currencies) for name in RULES}
        best, total = max(rules, key=lambda name: rules[name].purchases), sum(bought, Purchases())
        # The variance if there is no lead, with each visit as one observation.
        margin = 1.96 * math.sqrt(sum(day.squared_leads[best] for day in days)) / total.count
        rules = {best: rules[best]} | rules
        return cls(days[0].day, days[-1].day, visits, total, currencies, lists, rules, margin)
