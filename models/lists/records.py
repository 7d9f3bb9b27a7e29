"""What each shopper has done with each item."""

from functools import cached_property

import numpy as np
from scipy import sparse

from nightfill.models.data.arrays import Bools, Ints, changes
from nightfill.models.data.interactions import PURCHASE, Interactions


class Records:
    """Tables [shoppers, items], which hold zero where there is nothing to tell."""

    def __init__(self, data: Interactions) -> None:
        self.data = data

    @cached_property
    def purchases(self) -> sparse.csr_array:
        """The number of days on which they bought it."""
        return self.summed(self.data.kind == PURCHASE, np.ones(len(self.data), np.int32))

    @cached_property
    def last_bought(self) -> sparse.csr_array:
        """The day after the last of them, which is never zero."""
        return self._largest(self.data.kind == PURCHASE, self.data.day + 1)

    @cached_property
    def strongest(self) -> sparse.csr_array:
        """1 + the strongest kind of their events."""
        return self._largest(np.ones(len(self.data), bool), self.data.kind + 1)

    def summed(self, entries: Bools | Ints, values: np.ndarray) -> sparse.csr_array:
        data = self.data
        shape = len(data.user_ids), len(data.catalog)
        return sparse.csr_array((values[entries], (data.user[entries], data.item[entries])), shape)

    def _largest(self, wanted: Bools, values: Ints) -> sparse.csr_array:
        data, entries = self.data, np.flatnonzero(wanted)
        entries = entries[np.lexsort((-values[entries], data.item[entries], data.user[entries]))]
        return self.summed(entries[changes(data.user[entries], data.item[entries])], values)


def look_up(table: sparse.csr_array, users: Ints, items: Ints) -> Ints:
    """The table's values at those pairs, in the shape of `items`."""
    if not items.size:
        return np.zeros(items.shape, table.dtype)
    return np.asarray(table[np.broadcast_to(users, items.shape).ravel(), items.ravel()]).reshape(items.shape)
