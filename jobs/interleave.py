"""Number observed events and fills as one history, a batch of events at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.arrays import Ints, spans
from nightfill.storage.schemas import ENRICHED

DAYS = 2**20


class Interleaver:
    def __init__(self, fills: pa.Table) -> None:
        self.fills = fills.sort_by([(name, "ascending") for name in ("user_id", "gap_end", "fill_rank")])
        user_ids = self.fills["user_id"].combine_chunks()
        self.numbers = {user_id: number for number, user_id in enumerate(user_ids.unique().to_pylist())}
        self.keys = self._keys(user_ids, self.fills["gap_end"])

    def enriched(self, observed: pa.RecordBatch) -> pa.Table:
        """The events, moved up by the fills before them, and the fills of the gaps that they close."""
        keys = self._keys(observed["user_id"], observed["day"])
        through = np.searchsorted(self.keys, keys, "right")
        position = observed["position"].to_numpy() + through - np.searchsorted(self.keys, keys // DAYS * DAYS)
        closers = np.flatnonzero(observed["previous_day"].is_valid())
        fills, closer = spans(np.searchsorted(self.keys, keys[closers]), through[closers])
        fill_position = (position - through)[closers[closer]] + fills
        halves = [
            _placed(pa.table(observed).drop_columns("position"), position, "observed"),
            _placed(self.fills.take(fills), fill_position, "inferred"),
        ]
        rows = pa.concat_tables(halves, promote_options="default").select(ENRICHED.names).cast(ENRICHED)
        return rows.take(
            np.argsort(np.concatenate([np.arange(len(keys)), closers[closer] - 0.5]), kind="stable")
        )

    def _keys(self, user_ids: pa.Array, days: pa.Array) -> Ints:
        """Shopper and day as one sortable number. Shoppers with no fills come before all others."""
        encoded = pc.dictionary_encode(user_ids)
        numbers = np.array(
            [self.numbers.get(user_id, -1) for user_id in encoded.dictionary.to_pylist()], np.int64
        )
        return np.asarray(numbers[encoded.indices.to_numpy()] * DAYS + days.cast(pa.int32()).to_numpy())


def _placed(rows: pa.Table, position: Ints, origin: str) -> pa.Table:
    return rows.append_column("position", [position]).append_column("origin", pa.repeat(origin, len(rows)))
