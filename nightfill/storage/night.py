"""The record of a night: what it is made from, and how far it has come."""

from datetime import date
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from nightfill.errors import NightfillError

Output = Literal["fills", "lists"]
MADE_BY: dict[Output, str] = {"fills": "enrich", "lists": "recommend"}


class Night(BaseModel):
    """`sessionize` makes it, with the tables `histories` and `items`. Later steps only add outputs."""

    model_config = ConfigDict(frozen=True)

    day: date  # the histories end with it
    batch: int = 0  # the last batch of deliveries that it takes in
    events_below: int = 0  # it takes in the events with lower numbers
    bundle: str | None = None
    baseline: str = "trending"  # makes the lists if there is no bundle
    cut_catalogs: tuple[str, ...] = ()  # the paths of those that lost over half their items
    outputs: tuple[Output, ...] = ()

    def with_outputs(self, *outputs: Output) -> Self:
        return self.model_copy(update={"outputs": outputs})

    def require(self, *outputs: Output) -> Self:
        if missing := [output for output in outputs if output not in self.outputs]:
            steps = " and ".join(f"`nightfill {MADE_BY[output]}`" for output in missing)
            raise NightfillError(f"The night of {self.day} has no {missing[0]} yet. Run {steps} first.")
        return self
