"""An item's lists: what goes in the same basket, and what its buyers also like."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax

from nightfill.list_names import ITEM_LISTS
from nightfill.models.data.arrays import Bools, Floats, Ints, changes, spans
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.fill_weights import fill_weights
from nightfill.models.data.interactions import Interactions
from nightfill.models.features import pairs as p
from nightfill.models.features.extractor import FeatureExtractor
from nightfill.models.features.index import DECAY
from nightfill.models.lists.arranging import stopped_selling
from nightfill.models.lists.records import Records, look_up
from nightfill.models.ranking.correction import Correction
from nightfill.models.ranking.sample import IMPOSSIBLE

BOUGHT_TOGETHER, SIMILAR = ITEM_LISTS
FEATURES, ANCHORS_AT_ONCE = p.COLUMNS + 13, 512
QUERIES, STRETCHES, LATEST_SHARE = 4000, 5, 0.25  # that the corrections learn from
# What buyers go on to take is mostly best sellers, so `similar` discounts those and favours like words.
POPULARITY_DISCOUNT, TEXT_BONUS = 0.4, 2.0
LAST = 30.0  # the penalty of what should only fill a list up


class DatedFills(NamedTuple):
    user: Ints
    item: Ints
    day: Ints


class Queries(NamedTuple):
    """One anchor for each of some sessions, and what else those held."""

    session: Ints
    anchor: Ints
    answer_query: Ints
    answer_item: Ints


class ItemLists:
    def __init__(
        self, extractor: FeatureExtractor, fills: DatedFills | None = None, stopped: Bools | None = None
    ) -> None:
        """`fills` join their shoppers' purchases at a weight, which helps items with few buyers.

        `stopped` is the panel's `stopped_selling`, if that is known already.
        """
        self.extractor, panel, sales = extractor, extractor.panel, extractor.sales
        self.allowed = Eligibility.for_lists(panel).items
        self.stopped = stopped_selling(panel, sales) if stopped is None else stopped
        self.groups = _groups(panel, fills)
        self.sold, latest = np.diff(sales.start) > 0, sales.start[1:][np.diff(sales.start) > 0] - 1
        facts = np.zeros((len(self.sold), 7), "f")  # four counts, two ages and the price
        silence, age = panel.last_day - sales.day[[latest, sales.start[:-1][self.sold]]]
        known = sales.before[latest] * DECAY[silence], silence + 1, age + 1, sales.prices[latest, 2]
        facts[self.sold] = np.column_stack(known)
        self.facts, self.popularity = np.log(facts + 0.1), facts[:, 2] + 0.1 * facts[:, 3] + 0.1
        self.shares = self.popularity / self.popularity.sum()
        self.powers = self.popularity ** np.array([[power] for _, power, _ in p.QUOTAS], "f")
        self.trending = extractor.trending[self.allowed[extractor.trending]]

    def rank(
        self, anchors: Ints, corrections: dict[str, Correction], k: int
    ) -> dict[str, tuple[Ints, Floats]]:
        """Each list's items [anchors, k], padded with -1, and their shares of the probability."""
        partners, counts, features = self.describe(anchors)
        lists = {}
        for name, correction in corrections.items():
            scores = self.prior(name, partners, counts) + correction.of(features)
            if name == SIMILAR:
                text = counts[..., p.TITLE] + counts[..., p.CATEGORY] / 2
                scores += TEXT_BONUS * text - POPULARITY_DISCOUNT * np.log(self.popularity[partners])
                scores = np.where(self.sold[anchors, None], scores, 10 * text)
                scores -= LAST * (text + counts[..., p.SHOPPERS + p.EVER] == 0)
            scores = np.where(partners < 0, IMPOSSIBLE, scores - LAST / 2 * self.stopped[partners])
            best = np.argsort(-scores, 1, kind="stable")[:, :k]
            lists[name] = (
                np.take_along_axis(partners, best, 1),
                np.take_along_axis(softmax(scores, 1), best, 1),
            )
        return lists

    def describe(self, anchors: Ints) -> tuple[Ints, Floats, Floats]:
        """The candidates, their counts and their features."""
        shop, facts = self.extractor, self.facts
        text = shop.titles, shop.categories
        partners, counts = p.find_partners(
            *self.groups,
            *text,
            shop.panel.last_day,
            self.powers,
            self.trending,
            self.allowed,
            anchors.astype(int),
        )
        features = np.empty((*partners.shape, FEATURES), "f")
        features[..., : p.TITLE], features[..., p.TITLE : p.COLUMNS] = (
            np.log(counts[..., : p.TITLE] + 0.01),
            counts[..., p.TITLE :],
        )
        of_partners, distance, of_anchor = np.split(features[..., p.COLUMNS :], [7, 8], 2)
        of_partners[:], of_anchor[:] = facts[partners], facts[anchors, None][..., [0, 1, 2, 3, 5]]
        distance[..., 0] = np.abs(of_partners[..., 6] - facts[anchors, 6, None])
        return partners, counts, features

    def prior(self, name: str, partners: Ints, counts: Floats) -> Floats:
        """The plain counts, with best sellers of like words where they are few."""
        first = p.BASKETS if name == BOUGHT_TOGETHER else p.SHOPPERS
        guess = self.shares[partners] * (1 + 20 * (counts[..., p.TITLE] + counts[..., p.CATEGORY]))
        return np.asarray(np.log(counts[..., first + p.SEASON] + 0.2 * counts[..., first + p.EVER] + guess))


def _groups(panel: Interactions, fills: DatedFills | None) -> tuple[p.Groups, p.Groups]:
    taken, items = panel.where(panel.target), len(panel.catalog)
    # A shopper's repeats weigh less, so that no regular and no bot decides what goes together.
    times = Records(taken).summed(np.arange(len(taken)), np.ones(len(taken), np.int32))
    weight = look_up(times, taken.user, taken.item) ** -0.25
    baskets = p.Groups.of(taken.session, taken.item, taken.day, weight, items)
    fills = fills or DatedFills(taken.user[:0], taken.item[:0], taken.day[:0])
    user, item, day = map(np.concatenate, zip((taken.user, taken.item, taken.day), fills, strict=True))
    weight = np.concatenate([weight**2, fill_weights(np.diff(panel.start)[fills.user].clip(2))])
    return baskets, p.Groups.of(user, item, day, weight, items)


def queries(data: Interactions, name: str, first_day: int, last_day: int, seed: int = 0) -> Queries:
    """From those days' sessions. The anchor is one of a basket's items, or for `similar` of the one before.

    The answers are the rest of the basket, or for `similar` its items that the shopper had never taken.
    """
    taken = data.where(data.target)
    start, first = taken.session_start, changes(taken.user[taken.opens_session])
    days, sizes = taken.day[start[:-1]], np.diff(start)
    usable = sizes > 1 if name == BOUGHT_TOGETHER else ~first
    sessions = np.flatnonzero(usable & (days >= first_day) & (days <= last_day))
    source = sessions - (name == SIMILAR)
    anchors = taken.item[start[source] + np.random.default_rng(seed).integers(sizes[source])]
    entry, query = spans(start[sessions], start[sessions + 1])
    is_answer = taken.item[entry] != anchors[query]
    if name == SIMILAR:
        _, firsts = np.unique(taken.user.astype(np.int64) * len(data.catalog) + taken.item, return_index=True)
        is_answer &= np.isin(entry, firsts)
    return Queries(start[sessions], anchors, query[is_answer], taken.item[entry[is_answer]])


def fit_item_list(correction: Correction, name: str, data: Interactions) -> None:
    if not (parts := list(_examples(name, data))):
        return
    features, *columns = map(np.concatenate, zip(*parts, strict=True))
    priors, gains = map(correction.tensor, columns)

    def misfit(outputs: torch.Tensor) -> torch.Tensor:
        return -((priors + outputs).log_softmax(1) * gains).sum(1)

    correction.learn(features, misfit, steps=60)


def _examples(name: str, data: Interactions) -> Iterator[tuple[Floats, Floats, Floats]]:
    """The latest sessions, a stretch of days at a time, each asked from the days before the stretch."""
    asked = queries(data, name, int(np.quantile(data.day, 1 - LATEST_SHARE)), data.last_day)
    days, stride = data.day[data.target][asked.session], len(data.catalog) + 1
    since = np.sort(days)[-QUERIES:].min(initial=data.last_day - 2 * STRETCHES + 1)
    for stretch in np.array_split(np.unique(days[days >= since]), STRETCHES):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(days, stretch)))
        if len(rows := rows[: QUERIES // STRETCHES]) and len(past := data.before(stretch[0])):
            lists = ItemLists(FeatureExtractor(past))
            partners, counts, features = lists.describe(asked.anchor[rows])
            hits = np.isin(rows[:, None] * stride + partners, asked.answer_query * stride + asked.answer_item)
            priors, kept = (
                np.where(partners < 0, IMPOSSIBLE, lists.prior(name, partners, counts)),
                hits.any(1),
            )
            yield features[kept], priors[kept], hits[kept] / np.sqrt(hits[kept].sum(1, keepdims=True))
