"""Fills and recommendations for one log. Serving and evaluation both go through here."""

import copy
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from nightfill.models.data.arrays import Bools, Floats, Ints
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases
from nightfill.models.features import columns as c
from nightfill.models.features.extractor import Candidates, FeatureExtractor
from nightfill.models.features.selector import CANDIDATES
from nightfill.models.networks.predictor import Predictor
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples, Inputs, logarithms
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.parts import NETWORKS, Reading, Request, read_linear, read_network

NETWORK_CANDIDATES = 200  # the candidates of a network that ranks alone: the longest list
SHORTLIST = 16_384  # the best sellers that a network nominates from, so that its cost is bounded
CPU_BATCH, GPU_BATCH = 128, 1024
GIVEN_AT_ONCE = 128


class Ranking(NamedTuple):
    items: Ints  # [gaps, k], best first; -1 where the shop has no more to offer
    scores: Floats
    reason_items: Ints  # an item of the shopper's that another buyer of the pick also took, or -1

    def at(self, rows: Ints, columns: Ints) -> Self:
        return type(self)(
            self.items[rows, columns], self.scores[rows, columns], self.reason_items[rows, columns]
        )

    def reordered(self, columns: Ints) -> Self:
        """With those columns [gaps, n] of each row."""
        return self.at(np.arange(len(columns))[:, None], columns)

    def followed_by(self, other: Self) -> Self:
        tables: list[Any] = [np.hstack(pair) for pair in zip(self, other, strict=True)]
        return type(self)(*tables)

    def closed_up(self, k: int) -> Self:
        """The first k items of each row that are not -1."""
        return self.reordered(np.argsort(self.items < 0, 1, kind="stable")[:, :k])

    @classmethod
    def joined(cls, parts: list[Self], k: int) -> Self:
        empty = (np.zeros((0, k), kind) for kind in (np.int32, np.float32, np.int32))
        return cls(*(np.concatenate(columns) for columns in zip(empty, *parts, strict=True)))


class Ranker:
    """Selects candidates, scores them and keeps the best. Its model must be bound to the panel's catalog."""

    def __init__(
        self,
        model: Model,
        panel: Interactions,
        repeats: bool = True,
        extractor: FeatureExtractor | None = None,
    ) -> None:
        """`repeats` is the shop's setting. `extractor` is the panel's own, if there is one already."""
        self.model, self.data, self.panel = model, panel, panel
        self.extractor = extractor or FeatureExtractor(panel)
        self.for_fills, self.for_lists = Eligibility.for_fills(panel), Eligibility.for_lists(panel, repeats)
        self._predictor = cache(partial(_predictor, model))
        self._titles = cache(model.title_likeness)
        self._making_parts = threading.Lock()

    def for_others(self, data: Interactions) -> Self:
        """For other shoppers of the same shop. It shares this one's counts and item tables."""
        ranker = copy.copy(self)
        ranker.data = data
        return ranker

    def among(self, allowed: Bools) -> Self:
        """With lists whose candidates are all among those items, so that even a few still fill one."""
        ranker = copy.copy(self)
        ranker.for_lists = self.for_lists.among(allowed)
        return ranker

    def fill(self, gaps: Gaps, k: int) -> Ranking:
        """The likeliest items for each gap on its own. Their scores are confidences."""
        return self._rank(self.model.gap_blend, gaps, k, None)

    def chance_elsewhere(self, gaps: Gaps, share: float) -> Floats:
        """That each gap hides a trip, if that share of all trips, from 0 to under 1, went unseen."""
        return self.model.elsewhere.chance(self.panel, self.data, gaps, share)

    def recommend(self, users: Ints, k: int, fills: Fills | None = None) -> Ranking:
        """The list [users, k] of each of those shoppers.

        `fills` are those that SASRec reads; by default they are inferred now.
        """
        return self._list(self.model.next_blend, users, k, fills, repeats=True)

    def recommend_new(self, users: Ints, k: int, fills: Fills | None = None) -> Ranking:
        """As `recommend`, with only items that the shopper has never taken."""
        return self._list(self.model.new_blend or self.model.next_blend, users, k, fills, repeats=False)

    def _list(self, blend: Blend, users: Ints, k: int, fills: Fills | None, repeats: bool) -> Ranking:
        if fills is None:
            fills = self.readable_fills(users) if "sasrec" in blend.parts else NO_FILLS
        return self._rank(blend, Gaps.still_open(self.data, users, self.panel.last_day), k, fills, repeats)

    @torch.no_grad()
    def rank_both(self, users: Ints, fills: Fills) -> tuple[Ranking, Ranking]:
        """All the candidates as `recommend` and as `recommend_new` order them, from one count."""
        model, of_all, of_new = self.model, [], []
        new_blend = model.new_blend or model.next_blend
        both = Blend(list(dict.fromkeys(model.next_blend.parts + new_blend.parts)), new_blend.scorer)
        gaps = Gaps.still_open(self.data, users, self.panel.last_day)
        for candidates, inputs in self.batches(both, gaps, fills):
            of_all.append(_ranking(candidates, inputs, *model.next_blend(inputs).topk(CANDIDATES)))
            if self.for_lists.repeats:
                inputs = inputs.without_repeats()
                of_new.append(_ranking(candidates, inputs, *new_blend(inputs).topk(CANDIDATES)))
        return Ranking.joined(of_all, CANDIDATES), Ranking.joined(of_new or of_all, CANDIDATES)

    @torch.inference_mode()
    def score(self, user: int, items: Ints) -> Floats:
        """Any items' shares of the probability for one shopper. One that they may not get has none."""
        # A few at a time, beside the usual candidates, which are the context that the scorer knows.
        include = np.resize(items, (-(-len(items) // GIVEN_AT_ONCE), min(len(items), GIVEN_AT_ONCE)))
        gaps = Gaps.still_open(self.data, np.full(len(include), user), self.panel.last_day)
        blend, shares = self.model.next_blend, np.zeros(len(self.panel.catalog) + 1, np.float32)
        for candidates, inputs in self.batches(blend, gaps, NO_FILLS, include):
            given = (candidates.items[:, :, None] == include[:, None]).any(2)
            shares[candidates.items[given]] = blend(inputs).exp().cpu().numpy()[given]
        return shares[items]

    def readable_fills(self, users: Ints) -> Fills:
        if self.model.reads_fills_from is None:
            return NO_FILLS
        return confident(*self.recent_fills(users), self.model.reads_fills_from)

    def recent_fills(self, users: Ints) -> tuple[Gaps, Ranking]:
        """The top fill of each gap that may lie within SASRec's view."""
        data, recipe = self.data, self.model.recipe.sasrec
        gaps = Gaps.between_sessions(data, users)
        tokens = np.cumsum(np.diff(data.session_start).clip(max=recipe.session_items or recipe.length))
        following = tokens[data.session[data.start[gaps.user + 1] - 1]] - tokens[data.session[gaps.cut - 1]]
        gaps = gaps[following < recipe.length]
        return gaps, self.fill(gaps, 1)

    def examples(self, cases: Cases, blend: Blend, fills: Fills | None) -> Examples:
        """Inputs with their answers, for fitting a blend. `fills` is None for gaps between sessions."""
        # Filled in place: batches that were kept and then joined would take twice the memory.
        device, shape = self.model.device, (len(cases), self.model.recipe.candidates(fills is not None))
        items = torch.empty(shape, dtype=torch.int32)
        features = torch.empty(*shape, c.FEATURES, dtype=torch.half, device=device)
        done = 0
        for candidates, inputs in self.batches(blend, cases.gaps, fills):
            rows = slice(done, done := done + len(inputs.real))
            items[rows], features[rows] = torch.as_tensor(candidates.items), inputs.features
        hits = torch.as_tensor(cases.hits(items.numpy()), device=device)
        return Examples(Inputs(features, items.to(device) >= 0), hits)

    @torch.no_grad()
    def _rank(self, blend: Blend, gaps: Gaps, k: int, fills: Fills | None, repeats: bool = True) -> Ranking:
        parts = []
        for candidates, inputs in self.batches(blend, gaps, fills):
            inputs = inputs if repeats else inputs.without_repeats()
            log_shares, slots = blend(inputs).topk(k)
            ranking = _ranking(candidates, inputs, log_shares, slots)
            if fills is None:
                confidences = self.model.calibration(log_shares, inputs.features_of(slots[:, 0])).sigmoid()
                ranking = ranking._replace(scores=confidences.cpu().numpy())
            parts.append(ranking)
        return Ranking.joined(parts, k)

    def batches(
        self, blend: Blend, gaps: Gaps, fills: Fills | None, include: Ints | None = None
    ) -> Iterator[tuple[Candidates, Inputs]]:
        """A batch of gaps at a time. `include` [gaps, n] names items that must be among the candidates.

        The candidates' counts are overwritten, to spare a copy.
        """
        include = np.zeros((len(gaps), 0), np.int64) if include is None else include
        still_open = fills is not None
        eligible = self.for_lists if still_open else self.for_fills
        device, most = self.model.device, self.model.recipe.candidates(still_open)
        share = None if still_open else self.model.share  # the lists' panel does not thin out as a shop grows
        size = (CPU_BATCH if device.type == "cpu" else GPU_BATCH) * CANDIDATES // most
        batches = [slice(done, done + size) for done in range(0, len(gaps), size)]
        # Beside a scorer, the shopper's own items are candidates anyway.
        nominable = replace(eligible, repeats=eligible.repeats and not blend.scorer)
        request = Request(self.data, gaps, batches, fills or NO_FILLS, nominable)
        is_recent = still_open and self.model.recipe.reads_recent_panel
        with self._making_parts:
            extractor = self.extractor.for_lists() if is_recent else self.extractor
            readers = [self._read(part, blend, request, extractor, still_open) for part in blend.parts]
        for rows, *readings in zip(batches, *readers, strict=True):
            suggested = np.hstack([include[rows], *(reading.nominees for reading in readings)])
            candidates = extractor.extract(self.data, gaps[rows], suggested, eligible, share, most)
            candidates.items[:] = eligible.without_given_up(self.data, gaps.user[rows], candidates.items)
            items = torch.as_tensor(candidates.items, device=device).long()
            features = logarithms(torch.as_tensor(candidates.counts, device=device))
            for part, reading in zip(blend.parts, readings, strict=True):
                features[..., c.PARTS[part]] = reading.describe(items)
            yield candidates, Inputs(features, items >= 0)

    def _read(
        self, part: str, blend: Blend, request: Request, extractor: FeatureExtractor, still_open: bool
    ) -> Iterator[Reading]:
        recipe = self.model.recipe
        nominees = recipe.nominees if blend.scorer else NETWORK_CANDIDATES
        nominees = nominees * recipe.candidates(still_open) // CANDIDATES
        if part in NETWORKS:
            return read_network(self._predictor(part, extractor if blend.scorer else None), request, nominees)
        if part == "titles":
            return read_linear(self._titles(), request, nominees)
        return read_linear(extractor.linear(still_open, self.model.device), request, 2 * nominees)


def _predictor(model: Model, network: str, beside: FeatureExtractor | None) -> Predictor:
    """One that nominates `beside` an extractor leaves it the long tail."""
    return Predictor(getattr(model, network), np.sort(beside.trending[:SHORTLIST]) if beside else None)


def _ranking(candidates: Candidates, inputs: Inputs, log_shares: Tensor, slots: Tensor) -> Ranking:
    at = np.arange(len(slots))[:, None], slots.cpu().numpy()
    items = np.where(inputs.real.cpu().numpy()[at], candidates.items[at], -1)
    return Ranking(items, log_shares.exp().cpu().numpy(), candidates.reason_items[at])


def confident(gaps: Gaps, ranking: Ranking, threshold: float | None) -> Fills:
    """The top fills of at least that confidence."""
    read = (ranking.items[:, 0] >= 0) & (ranking.scores[:, 0] >= (np.inf if threshold is None else threshold))
    return Fills(gaps.cut[read], ranking.items[read, 0])
