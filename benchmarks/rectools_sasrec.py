"""RecTools' SASRec as a replay baseline. Needs `rectools[torch]==0.19.0`, and so pandas 2."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from rectools.dataset import Dataset
from rectools.models import SASRecModel

from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import replay
from nightfill.models.evaluation.metrics import K, Scores

STEPS, BATCH = 2600, 256
WEEKS_AT_ONCE = 3


def replay_weeks(data: Interactions, first_day: int) -> Scores:
    with ProcessPoolExecutor(WEEKS_AT_ONCE, get_context("spawn")) as pool:
        return Scores.joined(list(pool.map(partial(_week, data), range(first_day, data.last_day + 1, 7))))


def _week(data: Interactions, opening: int) -> Scores:
    past = data.before(opening)
    epochs = min(100, STEPS * BATCH // len(np.unique(past.user)))
    model = SASRecModel(n_factors=64, n_heads=2, session_max_len=50, lr=3e-3, batch_size=BATCH, epochs=epochs)
    model.fit(_dataset(past))
    parts = []
    for cases in replay(data, opening, opening + 6):
        users = cases.gaps.user
        lists = model.recommend(
            users,
            _dataset(cases.data),
            K,
            filter_viewed=not past.has_rebuying,
            items_to_recommend=np.intersect1d(
                np.flatnonzero(Eligibility.for_fills(past).items), model.data_preparator.get_known_item_ids()
            ),
            on_unsupported_targets="ignore",
        )
        ranked = np.full((len(users), K), -1)
        ranked[np.searchsorted(users, lists["user_id"].to_numpy(int)), lists["rank"] - 1] = lists["item_id"]
        parts.append(Scores.of(cases, ranked))
    return Scores.joined(parts)


def _dataset(data: Interactions) -> Dataset:
    in_order = pd.to_datetime(np.arange(len(data)), unit="s")
    return Dataset.construct(
        pd.DataFrame({"user_id": data.user, "item_id": data.item, "weight": 1, "datetime": in_order})
    )
