"""The one list for shoppers who have none of their own."""

import numpy as np
import pyarrow as pa

from nightfill.models.data.interactions import Interactions
from nightfill.models.ranking.baselines import Trending
from nightfill.models.ranking.reasons import Reasons


def trending_items(panel: Interactions) -> pa.Table:
    """Every item that may be suggested, so that a filter by category still finds some."""
    trending, reasons = Trending(panel), Reasons(panel)
    items = trending.order
    return pa.table(
        {
            "rank": np.arange(1, len(items) + 1, dtype=np.int32),
            "item_id": panel.catalog.ids.take(items),
            "score": trending.shares[items],
            "reason": pa.array([reasons.of_others(item) for item in items.tolist()], pa.string()),
        }
    )
