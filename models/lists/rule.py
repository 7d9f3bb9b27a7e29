"""How one list is cut from a ranking."""

from dataclasses import dataclass

from nightfill.list_names import BASES
from nightfill.models.data.arrays import Bools, Floats, Ints

FOR_YOU, BUY_AGAIN, NEW_FOR_YOU = BASES
VARIED_STRETCH = 10


@dataclass(frozen=True, eq=False)
class Rule:
    """Each array is [items]. None leaves the ranking as it is."""

    name: str
    base: str
    k: int
    max_alike: int = VARIED_STRETCH  # near-copies in any VARIED_STRETCH picks, while other items are left
    allowed: Bools | None = None
    promoted: Bools | None = None
    slots: tuple[int, ...] = ()  # the ranks of the promoted items, rising
    categories: Ints | None = None  # -1 for none
    max_per_category: int | None = None
    pause_days: int = 0
    weights: Floats | None = None  # by which scores are multiplied for the order
