"""How far the counting for one gap reaches, which is what sets its cost."""

from typing import NamedTuple


class Breadth(NamedTuple):
    candidates: int
    own_entries: int  # the shopper's entries through which neighbours are met
    item_sales: int  # the sales that are read for each of those
    neighbours: int
    neighbour_entries: int
    adjacent_sales: int
    traffic: int  # the sampled sales from which the trending candidates come


WIDE = Breadth(384, 150, 200, 120, 120, 80, 1500)
NARROW = Breadth(112, 75, 100, 64, 100, 30, 400)  # with room for the 100 fills that a gap may have
