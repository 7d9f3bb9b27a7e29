"""The panel from which a large shop's lists are counted: the latest entries of its latest shoppers.

Tomorrow's purchases follow the last few days', of which a sample of all time holds too little.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa

from nightfill.models.data.arrays import offsets, scatter, spans
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.panel import SALT
from nightfill.models.features.tally import firsts_from

RECENT_ENTRIES = 20  # of each shopper
COLUMNS = {"item": np.int32, "day": np.int32, "kind": np.int32, "price": np.float32}


class WholeShop:
    """Every shopper's entries, in nameless temporary files, so that they need not fit in memory."""

    def __init__(self, shards: Iterable[Interactions], max_events: int) -> None:
        """The shards come in the order of their shoppers' ids, and hold at least one entry between them."""
        ids, hashes, sizes = [], [], []
        with ExitStack() as stack:
            files = {name: stack.enter_context(TemporaryFile()) for name in COLUMNS}
            for shard in shards:
                for name, kind in COLUMNS.items():
                    files[name].write(np.ascontiguousarray(getattr(shard, name), kind).data)
                ids.append(shard.user_ids)
                hashes.append(shard.user_hash)
                sizes.append(np.diff(shard.start))
            self.columns: dict[str, Any] = {
                name: np.asarray(np.memmap(files[name], kind)) for name, kind in COLUMNS.items()
            }
        self.user_ids, self.user_hash = pa.concat_arrays(ids), np.concatenate(hashes)
        self.start, self.max_events = offsets(np.concatenate(sizes)), max_events

    def recent(self, sample: Interactions) -> Interactions:
        """As it was in the night in which that sample of the shop ends."""
        day = self.columns["day"]
        stops = firsts_from(day, self.start[:-1], self.start[1:], sample.last_day + 1)
        sizes = np.minimum(stops - self.start[:-1], RECENT_ENTRIES)
        users = np.flatnonzero(sizes)
        users = users[np.argsort(scatter(self.user_hash[users], SALT) - day[stops[users] - 1], kind="stable")]
        users = np.sort(users[np.cumsum(sizes[users]) <= self.max_events])
        entries, user = spans(stops[users] - sizes[users], stops[users])
        return replace(
            sample,
            user_ids=self.user_ids.take(users),
            user_hash=self.user_hash[users],
            user=user.astype(np.int32),
            ledger=None,
            reversals=None,
            recent=None,
            **{name: column[entries] for name, column in self.columns.items()},
        )
