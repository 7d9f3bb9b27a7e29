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

from nightfill.models.data.arrays import Ints, offsets, scatter, spans
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.ledger import ABSENT, kinds_in
from nightfill.models.data.panel import SALT
from nightfill.models.features.tally import firsts_from

RECENT_ENTRIES = 20  # of each shopper
COLUMNS = {"item": np.int32, "day": np.int32, "kind": np.int32, "price": np.float32}


class WholeShop:
    """Every entry that ever counted, in nameless temporary files, so that they need not fit in memory."""

    def __init__(self, shards: Iterable[Interactions], max_events: int, folder: str | None = None) -> None:
        """The shards come in the order of their shoppers' ids, and hold at least one entry between them."""
        ids, hashes, sizes, changes, written = [], [], [], [np.zeros((4, 0), np.int64)], 0
        with ExitStack() as stack:
            files = {name: stack.enter_context(TemporaryFile(dir=folder)) for name in COLUMNS}
            for shard in shards:
                entries = shard.ledger.entries if shard.ledger else shard
                for name, kind in COLUMNS.items():
                    files[name].write(np.ascontiguousarray(getattr(entries, name), kind).data)
                if ledger := shard.ledger:
                    changes.append(
                        np.stack([written + ledger.entry, ledger.kind, ledger.since, ledger.until])
                    )
                ids.append(shard.user_ids)
                hashes.append(shard.user_hash)
                sizes.append(np.bincount(entries.user, minlength=len(shard.user_ids)))
                written += len(entries.user)
            self.columns: dict[str, Any] = {
                name: np.asarray(np.memmap(files[name], kind)) for name, kind in COLUMNS.items()
            }
        self.user_ids, self.user_hash = pa.concat_arrays(ids), np.concatenate(hashes)
        self.start, self.max_events = offsets(np.concatenate(sizes)), max_events
        entry, *events = np.hstack(changes)
        self.changed, place = np.unique(entry, return_inverse=True)
        self.changes = self.columns["kind"][self.changed], place, *events

    def recent(self, sample: Interactions) -> Interactions:
        """As it was in the night in which that sample of the shop ends."""
        day, night = self.columns["day"], sample.last_day
        self.columns["kind"][self.changed] = kinds = kinds_in(night, *self.changes)
        absent = self.changed[kinds == ABSENT]

        # Starts and stops count only the entries that stood in that night.
        def stored(standing: Ints) -> Ints:
            return standing + np.searchsorted(absent - np.arange(len(absent)), standing, "right")

        ends = self.start[:-1], firsts_from(day, self.start[:-1], self.start[1:], night + 1)
        starts, stops = (end - np.searchsorted(absent, end) for end in ends)
        sizes = np.minimum(stops - starts, RECENT_ENTRIES)
        users = np.flatnonzero(sizes)
        last_visits = day[stored(stops[users] - 1)]
        users = users[np.argsort(scatter(self.user_hash[users], SALT) - last_visits, kind="stable")]
        users = np.sort(users[np.cumsum(sizes[users]) <= self.max_events])
        standing, user = spans(stops[users] - sizes[users], stops[users])
        entries = stored(standing)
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
