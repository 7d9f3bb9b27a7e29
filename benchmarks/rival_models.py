"""Other people's recommenders, on weighted rows, each with its grid. Needs `implicit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Self

import numpy as np
import torch
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import all_pairs_knn
from scipy import sparse

from benchmarks.tuning import Settings
from nightfill.models.data.arrays import Bools, Floats, Ints, changes
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases
from nightfill.models.evaluation.metrics import K

HALF_LIVES = (1, 3, 7, 15, 30, 60, 120, 240, 480, np.inf)  # in days
EASE_ITEMS, ALS_FACTORS, QUERIES_AT_ONCE = 4000, 64, 1000


@dataclass(frozen=True)
class Rows:
    """What a rival is given, in each shopper's order."""

    user: Ints
    item: Ints
    day: Floats
    weight: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, data: Interactions) -> Self:
        return cls(
            data.user, data.item, data.day, np.ones(len(data)), (len(data.user_ids), len(data.catalog))
        )

    def where(self, keep: Bools | Ints) -> Self:
        return replace(
            self, **{name: getattr(self, name)[keep] for name in ("user", "item", "day", "weight")}
        )

    def decayed(self, half_life: float, since: Floats | None = None) -> Floats:
        return self.weight * 0.5 ** (((self.day.max() if since is None else since) - self.day) / half_life)

    def matrix(self, weights: Floats) -> sparse.csr_matrix:
        """[shoppers, items]. Repeats add up under a logarithm."""
        cells = self.user.astype(np.int32), self.item.astype(np.int32)
        matrix = sparse.csr_matrix((weights.astype(np.float32), cells), self.shape)
        matrix.data = np.log2(1 + matrix.data)
        matrix.eliminate_zeros()
        return matrix

    def profiles(self, users: Ints, memory: float) -> sparse.csr_matrix:
        """Those shoppers' rows, each decayed from their own last day."""
        theirs = self.where(np.isin(self.user, users))
        last = theirs.day[np.searchsorted(theirs.user, theirs.user, "right") - 1]
        return theirs.matrix(theirs.decayed(memory, last))[users]


Scorer = Callable[[Rows, Ints, float], Floats]  # histories, shoppers and memory, to [shoppers, items]


@dataclass(frozen=True)
class Rival:
    """`memory`, the half-life of the history that a fitted model is asked with, is no setting of `fit`."""

    fit: Callable[..., Scorer]
    grid: dict[str, tuple]
    start: Settings

    @property
    def starts(self) -> list[Settings]:
        """Two half-lives often have two peaks: a long one for tastes, and a short one for trends."""
        short = {"half_life": 15, "memory": 7}
        return [self.start, self.start | short] if short.keys() <= self.start.keys() else [self.start]


def ranked(scorer: Scorer, rows: Rows, cases: Cases, memory: float, repeats: bool = True) -> Ints:
    """Under the product's rules of what may be suggested. A fill bars no item."""
    eligible, lists = Eligibility.for_lists(cases.data, repeats), []
    for done in range(0, len(cases), QUERIES_AT_ONCE):
        users = cases.gaps.user[done : done + QUERIES_AT_ONCE]
        scores = scorer(rows, users, memory)
        scores[:, ~eligible.items] = -np.inf
        if not eligible.repeats:
            scores[cases.data.taken[users].nonzero()] = -np.inf
        lists.append(torch.from_numpy(scores).topk(K).indices.numpy())
    return np.concatenate(lists)


def item_knn(rows: Rows, half_life: float, neighbours: int, damping: float) -> Scorer:
    """Co-purchases, damped by the suggested item's norm. A `damping` of 1 is the cosine."""
    matrix = rows.matrix(rows.decayed(half_life)).astype(float)
    norms = np.sqrt(np.asarray(matrix.power(2).sum(0))[0]) + 1e-9
    scale = sparse.diags(norms**-damping)
    similar = all_pairs_knn((matrix @ scale).tocsr(), neighbours, 1, False).tocsr()
    similar = (sparse.diags(norms ** (damping - 1)) @ similar).astype(np.float32)
    return lambda asked, users, memory: (asked.profiles(users, memory) @ similar).toarray()


def ease(rows: Rows, half_life: float, ridge: float) -> Scorer:
    """Steck's closed form, over the best sellers. `ridge` is in units of their mean squared norm."""
    matrix = rows.matrix(rows.decayed(half_life))
    items = np.argsort(-np.asarray(matrix.sum(0))[0], kind="stable")[:EASE_ITEMS]
    gram = torch.from_numpy((matrix[:, items].T @ matrix[:, items]).toarray())
    gram.diagonal().add_(ridge * gram.diagonal().mean())
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    weights = (inverse / -inverse.diagonal()).fill_diagonal_(0).contiguous().numpy()

    def scores(asked: Rows, users: Ints, memory: float) -> Floats:
        found = np.zeros((len(users), rows.shape[1]), np.float32)
        found[:, items] = asked.profiles(users, memory)[:, items] @ weights
        return found

    return scores


def als(rows: Rows, half_life: float, alpha: float, ridge: float, seed: int = 0) -> Scorer:
    model = AlternatingLeastSquares(ALS_FACTORS, ridge, alpha, iterations=8, num_threads=1, random_state=seed)
    model.fit(rows.matrix(rows.decayed(half_life)), show_progress=False)
    return lambda asked, users, memory: (
        model.recalculate_user(users, asked.profiles(users, memory)) @ model.item_factors.T
    )


def tifu_knn(_: Rows, groups: int, within: float, between: float, neighbours: int, own: float) -> Scorer:
    """Hu, He, Gao and Zhang, 2020. It has nothing to fit, so it always has the latest baskets."""

    def scores(rows: Rows, users: Ints, _memory: float) -> Floats:
        opens = changes(rows.user, rows.day)
        baskets = np.bincount(rows.user[opens], minlength=rows.shape[0])
        age = np.cumsum(baskets)[rows.user] - np.cumsum(opens)  # 0 for the shopper's last basket
        size = np.ceil(baskets / groups)[rows.user]
        weights = (
            within ** (age % size) * between ** (age // size) / size / np.ceil(baskets[rows.user] / size)
        )
        vectors = sparse.csr_matrix((weights.astype(np.float32), (rows.user, rows.item)), rows.shape)
        squares = np.where(baskets > 0, np.asarray(vectors.power(2).sum(1))[:, 0], np.inf)
        closeness = 2 * (vectors[users] @ vectors.T).toarray() - squares.astype(np.float32)
        closeness[np.arange(len(users)), users] = -np.inf
        nearest = torch.from_numpy(closeness).topk(neighbours, sorted=False).indices.numpy().ravel()
        shares = np.full(len(nearest), (1 - own) / neighbours, np.float32)
        mean = sparse.csr_matrix((shares, nearest, np.arange(len(users) + 1) * neighbours), closeness.shape)
        return (own * vectors[users] + mean @ vectors).toarray()

    return scores


def own_frequency(_: Rows, half_life: float, trend: float) -> Scorer:
    """The shopper's decayed counts. The best seller of the moment counts as `trend` of a purchase."""

    def scores(rows: Rows, users: Ints, memory: float) -> Floats:
        sales = np.bincount(rows.item, rows.decayed(half_life), rows.shape[1]).astype(np.float32)
        return rows.profiles(users, memory).toarray() + trend * sales / sales.max()

    return scores


def rival(fit: Callable[..., Scorer], **axes: tuple[tuple, object]) -> Rival:
    return Rival(fit, *({name: axis[part] for name, axis in axes.items()} for part in (0, 1)))


DECAYS = {"half_life": (HALF_LIVES, 60), "memory": (HALF_LIVES, 60)}
RIVALS = {
    "item-kNN": rival(
        item_knn, **DECAYS, damping=((0, 0.5, 1, 1.5), 0.5), neighbours=((20, 100, 400, 1600), 100)
    ),
    "EASE": rival(ease, **DECAYS, ridge=((0.25, 1, 4, 16, 64, 256), 16)),
    "ALS": rival(
        als,
        **DECAYS,
        alpha=((1, 3, 10, 30, 100, 300, 1000, 3000), 10),
        ridge=((0.3, 3, 10, 30, 100, 300, 1000), 30),
    ),
    "TIFU-KNN": rival(
        tifu_knn,
        own=((0.05, 0.1, 0.2, 0.4, 0.7, 0.9), 0.4),
        neighbours=((30, 100, 300, 900, 2700), 300),
        between=((0.5, 0.7, 0.85, 1), 0.7),
        within=((0.7, 0.9, 1), 0.9),
        groups=((3, 7, 15), 7),
    ),
    "Own frequency": rival(
        own_frequency,
        trend=((0.01, 0.3, 1, 2, 4, 8), 1),
        half_life=(HALF_LIVES, 7),
        memory=(HALF_LIVES, 120),
    ),
}


def rival_named(name: str) -> Rival:
    """Only the transformers need RecTools."""
    return RIVALS.get(name) or import_module("benchmarks.rival_transformer").TRANSFORMERS[name]
