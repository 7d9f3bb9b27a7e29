"""How many of each day's purchases were in the lists published before it."""

from collections import Counter
from datetime import date
from typing import ClassVar

from pydantic import BaseModel

from nightfill.storage.record import Record


class DayHits(BaseModel):
    day: date
    purchases: int  # distinct pairs of shopper and product
    hits: int
    listed_purchases: int  # by shoppers who had a list
    list_day: date
    model_version: str | None


class Purchases(BaseModel):
    repeats: int = 0  # of a product that the shopper had bought before
    new: int = 0
    revenue: dict[str, float] = {}  # by currency, which is empty where the log names none

    @property
    def count(self) -> int:
        return self.repeats + self.new

    def __add__(self, other: Purchases) -> Purchases:
        revenue = Counter(self.revenue)
        revenue.update(other.revenue)
        return Purchases(repeats=self.repeats + other.repeats, new=self.new + other.new, revenue=revenue)


class Comparison(BaseModel):
    """Of one day's purchases by shoppers who had lists and were not held out, without postage and fees."""

    day: date
    visits: int
    bought: Purchases
    lists: dict[str, Purchases]  # those that each list held
    rules: dict[str, Purchases]  # or each simple rule would have
    squared_leads: dict[str, int]  # over visits, of the hits by which for_you led that rule
    currency_visits: dict[str, int]  # how many paid in each


class Hits(Record):
    NAME: ClassVar[str] = "list_hits.json"

    days: list[DayHits] = []
    comparisons: list[Comparison] = []  # of the last four weeks
