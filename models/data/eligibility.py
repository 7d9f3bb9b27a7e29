"""What may be suggested. The ranker, the baselines, training and evaluation all ask here."""

from dataclasses import dataclass
from typing import Self

from nightfill.models.data.arrays import Bools
from nightfill.models.data.interactions import Interactions


@dataclass(frozen=True)
class Eligibility:
    items: Bools  # [items]
    repeats: bool  # whether a shopper may get an item that they have taken before

    @classmethod
    def for_fills(cls, panel: Interactions) -> Self:
        """An item that is off sale here may still have been bought elsewhere, so fills ignore stock."""
        catalog = panel.catalog
        # Tonight's catalog holds only what was listed or taken, if only by shoppers outside the sample.
        exists = panel.seen | catalog.listed | (panel.share < 1 and catalog.stock is None)
        return cls(exists & catalog.suggestible, panel.has_rebuying)

    @classmethod
    def for_lists(cls, panel: Interactions, repeats: bool = True) -> Self:
        """`repeats` is the shop's setting. If true, they are still barred where hardly anyone rebuys."""
        fills = cls.for_fills(panel)
        return cls(fills.items & panel.catalog.available, fills.repeats and repeats)
