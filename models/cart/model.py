"""The network and the graph, blended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from nightfill.models.cart import graph as g
from nightfill.models.cart.characters import Item, encode, frames
from nightfill.models.cart.features import CANDIDATES, SOURCES, candidates
from nightfill.models.cart.network import CharacterCNN
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.data.arrays import Floats, Ints
from nightfill.models.data.catalog import shortened
from nightfill.models.ranking.scorer import Scorer

BATCH = 128
LINK_REASONS = {
    g.CARTED_NEXT: "added to a cart soon after {}",
    g.CARTED_LATER: "added to a cart soon after {}",
    g.CARTED_NEARBY: "added to a cart in a session with {}",
    g.CARTED_IN_SESSION: "added to a cart in a session with {}",
    g.CLICKED_NEARBY: "seen in a session with {}",
    g.DESCRIBED_ALIKE: "described like {}",
}


class ScoredItem(NamedTuple):
    item_id: str
    score: float
    source: str  # model or trending
    reason: str


class Visit(NamedTuple):
    """A session in a model's item numbers. Ids that it has never seen are numbered after its own."""

    viewed: Ints
    unknown_ids: list[str]


@dataclass(frozen=True)
class CartModel:
    recipe: CartRecipe
    items: list[Item]  # the most carted first; the network's outputs are the first of them
    seen_through: int
    network: CharacterCNN
    graph: g.ItemGraph
    scorer: Scorer | None  # None: the network ranks alone

    def predict(self, viewed: Sequence[str], k: int) -> list[ScoredItem]:
        """The likeliest cart items. A score is the item's share of the chance that all candidates have."""
        if not viewed:
            shares = self.graph.popularity[:, g.TRENDING]
            best = np.argsort(-shares, kind="stable")[:k]
            return [
                ScoredItem(self.items[n].id, float(shares[n]), "trending", self._popular(n)) for n in best
            ]
        visit, items, scores = next(self._ranked([viewed], k))
        ranked = zip(items.tolist(), scores.tolist(), self._reasons(visit, items), strict=True)
        return [ScoredItem(self._item(visit, n).id, score, "model", reason) for n, score, reason in ranked]

    def rank(self, sessions: Sequence[Sequence[str]], k: int) -> list[list[str]]:
        return [
            [self._item(visit, item).id for item in items.tolist()]
            for visit, items, _ in self._ranked(sessions, k)
        ]

    def candidates(self, sessions: Sequence[Sequence[str]]) -> Iterator[tuple[list[str], Floats]]:
        """Each session's candidates, with what the scorer reads of them."""
        for visit, log_chances in self._network_scores(sessions):
            found = candidates(self.graph, visit.viewed, log_chances)
            yield [self._item(visit, item).id for item in found.item.tolist()], found.features

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {item.id: number for number, item in enumerate(self.items)}

    def _visit(self, viewed: Sequence[str]) -> Visit:
        unknown_ids = [name for name in dict.fromkeys(viewed) if name not in self.numbers]
        extra = {name: number for number, name in enumerate(unknown_ids, len(self.items))}
        return Visit(np.array([extra.get(name) or self.numbers[name] for name in viewed]), unknown_ids)

    def _item(self, visit: Visit, number: int) -> Item:
        known = len(self.items)
        return self.items[number] if number < known else Item(visit.unknown_ids[number - known])

    def _network_scores(self, sessions: Sequence[Sequence[str]]) -> Iterator[tuple[Visit, Floats]]:
        for first in range(0, len(sessions), BATCH):
            visits = [self._visit(viewed) for viewed in sessions[first : first + BATCH]]
            clicks = frames(np.array([len(visit.viewed) for visit in visits]), self.recipe.shortening)
            items = [
                self._item(visit, number)
                for visit, row in zip(visits, clicks, strict=True)
                for number in visit.viewed[row[row >= 0]]
            ]
            shown = np.where(clicks >= 0, np.cumsum(clicks >= 0).reshape(clicks.shape) - 1, -1)
            with torch.no_grad():
                logits = self.network(encode(items, self.network.texts, self.network.length), shown)
            yield from zip(visits, logits.log_softmax(1).cpu().numpy(), strict=True)

    def _ranked(self, sessions: Sequence[Sequence[str]], k: int) -> Iterator[tuple[Visit, Ints, Floats]]:
        for visit, log_chances in self._network_scores(sessions):
            if self.scorer:
                items, features = candidates(self.graph, visit.viewed, log_chances, max(k, CANDIDATES))
                with torch.no_grad():
                    chances = self.scorer(torch.from_numpy(features)[None])[0].softmax(0).numpy()
            else:
                items, chances = np.arange(len(log_chances)), np.exp(log_chances)
            best = np.argsort(-chances, kind="stable")[:k]
            yield visit, items[best], chances[best]

    def _reasons(self, visit: Visit, items: Ints) -> Iterator[str]:
        """A fact that speaks for each pick: its link of the most telling kind from the latest item."""
        own = dict.fromkeys(visit.viewed[::-1].tolist())
        sources = np.array([item for item in own if item < len(self.items)][:SOURCES], int)
        source, kind, target, _ = self.graph.linked(sources)
        links = np.flatnonzero(np.isin(target, items) & (kind != g.TWO_STEPS))
        links = links[np.argsort(kind[links], kind="stable")][::-1]
        best = dict(zip(target[links].tolist(), links.tolist(), strict=True))
        for item in items.tolist():
            if item in own:
                yield "viewed in this session"
            elif item in best:
                reason_item = self.items[sources[source[best[item]]]]
                yield LINK_REASONS[kind[best[item]]].format(shortened(reason_item.title or reason_item.id))
            else:
                yield self._popular(item)

    def _popular(self, item: int) -> str:
        if self.graph.recent_carts[item]:
            return "added to a cart lately"
        carted = self.graph.popularity[item, g.TRENDING]
        return "added to a cart before" if carted else "viewed by shoppers before"
