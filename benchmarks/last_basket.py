"""Ta-Feng's last baskets, by the protocol of github.com/alexeyromanov-hse/time_aware_item_weighting.

The basket's day is given, and other shoppers' later baskets are visible. Both suit counts in time.
"""

import numpy as np

from benchmarks.common import parser, print_rows
from benchmarks.data import load
from benchmarks.export_fills import features_only
from nightfill.models.data.arrays import Bools, Ints, changes, spans
from nightfill.models.data.gaps import NO_FILLS, Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases
from nightfill.models.evaluation.metrics import K, estimate
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.ranker import Ranker
from nightfill.models.ranking.recipe import RECIPES


def filtered(data: Interactions) -> Interactions:
    def days(log: Interactions) -> Ints:
        return np.bincount(log.user[log.opens_session], minlength=len(log.user_ids))[log.user]

    data = data.where((days(data) >= 5) & (np.bincount(data.item)[data.item] >= 10))
    data = data.where(days(data) > 1)
    first, stop = data.start[data.user], data.start[data.user + 1]
    pace = (stop - first) / (data.day[stop - 1] - data.day[first] + 1)
    paces = pace[changes(data.user)]
    return data.where(pace < paces.mean() + 2 * paces.std(ddof=1))


def last_baskets(data: Interactions) -> Cases:
    """Of each shopper who has one before it."""
    opening = data.session_start[:-1]
    is_first = changes(data.user[opening])
    sessions = np.flatnonzero(np.roll(is_first, -1) & ~is_first)
    entries, gap = spans(opening[sessions], data.session_start[sessions + 1])
    rest = data.where(~np.isin(data.session, sessions))
    user, day = data.user[opening[sessions]], data.day[opening[sessions]]
    return Cases(rest, Gaps(user, rest.start[user + 1], day, day), gap, data.item[entries])


def row(name: str, cases: Cases, hits: Bools) -> list[str]:
    """Unlike our own NDCG, this one's ideal runs over the whole basket."""
    discount = 1 / np.log2(np.arange(max(K, cases.answer_counts.max())) + 2)
    recall, ndcg = (
        hits.sum(1) / cases.answer_counts,
        hits @ discount[:K] / np.cumsum(discount)[cases.answer_counts - 1],
    )
    return [
        name,
        *("{:.4f} ({:.4f} to {:.4f})".format(*estimate(cases.gaps.user, s)) for s in (recall, ndcg)),
    ]


def ours(validation: Cases, test: Cases) -> Bools:
    model = Model(RECIPES["default"], [])
    unfitted = Blend([], model.next_blend.scorer)
    blend = features_only(unfitted, [Ranker(model, validation.data).examples(validation, unfitted, NO_FILLS)])
    batches = Ranker(model, test.data).batches(blend, test.gaps, NO_FILLS)
    lists = [
        np.take_along_axis(found.items, blend(inputs).topk(K).indices.numpy(), 1) for found, inputs in batches
    ]
    return test.hits(np.concatenate(lists))


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    log = filtered(load(arguments.folder, arguments.name))
    print(f"{len(np.unique(log.user)):,} shoppers, {log.seen.sum():,} items, {len(log):,} rows", flush=True)
    last = last_baskets(log)
    popular = np.argsort(-np.bincount(last.data.item), kind="stable")[:K]
    systems = {
        "Popularity": last.hits(np.tile(popular, (len(last), 1))),
        "Nightfill, features alone": ours(last_baskets(last.data), last),
    }
    print_rows(["System", "Recall@10", "NDCG@10"], (row(name, last, hits) for name, hits in systems.items()))
