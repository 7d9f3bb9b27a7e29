"""The shoppers that features are counted from and networks are trained on: all, or a large shop's sample."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightfill.models.data.arrays import Floats, hash_texts, scatter
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import Interactions

SALT = 2**22  # apart from the draws that are salted with a day


def panel(batches: pa.RecordBatchReader, catalog: Catalog, max_events: int) -> Interactions:
    """From batches of history rows."""
    history, share = sample(batches, max_events)
    return replace(Interactions.from_history(history, catalog), share=share)


def sample(batches: pa.RecordBatchReader, max_events: int) -> tuple[pa.Table, float]:
    """Whole shoppers by hash: the largest of all, a half, a quarter... that has at most `max_events`.

    It holds no more than that and a batch, and the batches' order does not matter.
    """
    share, held, kept = 1.0, 0, []
    for batch in batches:
        kept.append(_within(share, batch, _draws(batch["user_id"])))
        held += len(kept[-1][0])
        while held > max_events:
            share /= 2
            kept = [_within(share, *part) for part in kept]
            held = sum(len(rows) for rows, _ in kept)
    return pa.Table.from_batches([rows for rows, _ in kept], batches.schema), share


def _draws(user_ids: pa.Array) -> Floats:
    encoded = pc.dictionary_encode(user_ids)
    draws = scatter(hash_texts(encoded.dictionary.to_pylist()), SALT).astype(np.float32)
    return np.asarray(draws[encoded.indices.to_numpy()])


def _within(share: float, rows: pa.RecordBatch, draws: Floats) -> tuple[pa.RecordBatch, Floats]:
    return rows.filter(draws <= share), draws[draws <= share]
