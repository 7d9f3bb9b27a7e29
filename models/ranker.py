"""Fills and recommendations for one log. Serving and evaluation both go through here."""

import copy
import threading
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from nightfill.models.arrays import Floats, Ints
from nightfill.models.blend import IMPOSSIBLE, OPINION_COLUMNS, Blend, Lessons, Sheet, logarithms
from nightfill.models.evidence import columns as c
from nightfill.models.evidence.gather import CANDIDATES, Candidates, Evidence
from nightfill.models.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.log import Log
from nightfill.models.model import Model
from nightfill.models.networks.reader import Reader
from nightfill.models.protocols import Cases

FAVOURITES = 200  # the candidates of a network that ranks alone: the longest list
BATCH = {"cpu": 128, "cuda": 1024}
UNLIKELY = -20.0


class Picks(NamedTuple):
    items: Ints  # [gaps, k], best first; -1 where the shop has no more to offer
    scores: Floats
    witnesses: Ints  # an item of the shopper's that another buyer of the pick also took, or -1

    @classmethod
    def joined(cls, parts: list[Self], k: int) -> Self:
        empty = (np.zeros((0, k), kind) for kind in (np.int32, np.float32, np.int32))
        return cls(*(np.concatenate(columns) for columns in zip(empty, *parts, strict=True)))


class Ranker:
    """Needs a model that is bound to the log's catalog."""

    def __init__(
        self, model: Model, log: Log, repeats: bool = True, evidence: Evidence | None = None
    ) -> None:
        """`evidence` is the log's own, if it has been counted already."""
        self.model, self.log, self.panel, self.evidence = model, log, log, evidence or Evidence(log)
        self.in_panel = np.arange(len(log.user_ids))
        self.offered = self.panel.candidates & log.catalog.available
        self.repeats = repeats
        self._reader = cache(lambda name: Reader(getattr(model, name)))
        self._making_readers = threading.Lock()

    def for_others(self, log: Log) -> Self:
        """For other shoppers of the same shop. It shares this one's evidence and item tables."""
        ranker = copy.copy(self)
        ranker.log, ranker.in_panel = log, self.panel.numbers(log.user_ids)
        return ranker

    def fill(self, gaps: Gaps, k: int) -> Picks:
        """The likeliest items for each gap on its own. Their scores are confidences."""
        return self._pick(self.model.gap_blend, gaps, k, None)

    def recommend(self, users: Ints, k: int, fills: Fills | None = None) -> Picks:
        """`fills` are those that SASRec reads; by default they are inferred now."""
        fills = self.readable_fills(users) if fills is None else fills
        return self._pick(
            self.model.next_blend, Gaps.still_open(self.log, users, self.panel.last_day), k, fills
        )

    def readable_fills(self, users: Ints) -> Fills:
        if self.model.reads_fills_from is None or "sasrec" not in self.model.next_blend.networks:
            return NO_FILLS
        return confident(*self.recent_fills(users), self.model.reads_fills_from)

    def recent_fills(self, users: Ints) -> tuple[Gaps, Picks]:
        """The top fill of each gap that may lie within SASRec's view."""
        log, recipe = self.log, self.model.recipe.sasrec
        gaps = Gaps.between_sessions(log, users)
        tokens = np.cumsum(np.diff(log.session_start).clip(max=recipe.session_items or recipe.length))
        following = tokens[log.session[log.start[gaps.user + 1] - 1]] - tokens[log.session[gaps.cut - 1]]
        gaps = gaps[following < recipe.length]
        return gaps, self.fill(gaps, 1)

    def lessons(self, cases: Cases, blend: Blend, fills: Fills | None) -> Lessons:
        """Sheets with their answers, for fitting a blend. `fills` is None for gaps between sessions."""
        # Filled in place: batches that were kept and then joined would take twice the memory.
        device, shape = self.model.device, (len(cases), CANDIDATES)
        items = torch.empty(shape, dtype=torch.int32)
        evidence = torch.empty(*shape, c.FEATURES, dtype=torch.half, device=device)
        opinions = torch.empty(*shape, OPINION_COLUMNS * len(blend.networks), device=device)
        done = 0
        for candidates, sheet in self.sheets(blend, cases.gaps, fills):
            rows = slice(done, done := done + len(sheet.real))
            items[rows], evidence[rows] = torch.as_tensor(candidates.items), sheet.evidence
            opinions[rows] = sheet.opinions
        hits = torch.as_tensor(cases.hits(items.numpy()), device=device)
        return Lessons(Sheet(evidence, opinions, items.to(device) >= 0), hits)

    @torch.no_grad()
    def _pick(self, blend: Blend, gaps: Gaps, k: int, fills: Fills | None) -> Picks:
        parts = []
        for candidates, sheet in self.sheets(blend, gaps, fills):
            log_shares, slots = blend(sheet).topk(k)
            scores = log_shares.exp()
            if fills is None:
                scores = self.model.calibration(log_shares, sheet.evidence_for(slots[:, 0])).sigmoid()
            at = np.arange(len(slots))[:, None], slots.cpu().numpy()
            witnesses = candidates.counts[(*at, c.WITNESS)].astype(np.int32) - 1
            parts.append(Picks(candidates.items[at], scores.cpu().numpy(), witnesses))
        return Picks.joined(parts, k)

    def sheets(
        self, blend: Blend, gaps: Gaps, fills: Fills | None, include: Ints | None = None
    ) -> Iterator[tuple[Candidates, Sheet]]:
        """A batch of gaps at a time. `include` [gaps, n] names items that must be among the candidates."""
        include = np.zeros((len(gaps), 0), np.int64) if include is None else include
        # An item that is off sale here may still have been bought elsewhere, so fills ignore availability.
        allowed = self.panel.candidates if fills is None else self.offered
        repeats = self.panel.has_rebuying and (fills is None or self.repeats)
        with self._making_readers:
            readers = [self._reader(name) for name in blend.networks]
        # Only SASRec reads fills, so that no guess feeds another.
        states = [
            r.states(self.log, gaps, fills if fills and r.network.causal else NO_FILLS) for r in readers
        ]
        device = self.model.device
        for done in range(0, len(gaps), BATCH[device.type]):
            rows = slice(done, done + BATCH[device.type])
            suggested = [include[rows]]
            # Beside a weigher, a network's own candidates add nothing, and cost a pass over the catalog.
            if not blend.weigher:
                open_to = (self.log, gaps.user[rows], allowed, repeats)
                suggested += [
                    r.favourites(s[rows], *open_to, FAVOURITES) for r, s in zip(readers, states, strict=True)
                ]
            candidates = self.evidence.gather(
                self.log, gaps[rows], self.in_panel, np.hstack(suggested), allowed, repeats
            )
            items = torch.as_tensor(candidates.items, device=device).long()
            opinions = [_opinion(r, s[rows], items) for r, s in zip(readers, states, strict=True)]
            evidence = logarithms(torch.as_tensor(candidates.counts, device=device))
            yield candidates, Sheet(evidence, torch.cat([evidence[..., :0], *opinions], 2), items >= 0)


def confident(gaps: Gaps, picks: Picks, threshold: float | None) -> Fills:
    """The top fills of at least that confidence."""
    read = (picks.items[:, 0] >= 0) & (picks.scores[:, 0] >= (np.inf if threshold is None else threshold))
    return Fills(gaps.cut[read], picks.items[read, 0])


def _opinion(reader: Reader, states: Tensor, items: Tensor) -> Tensor:
    log_shares = (
        reader.logits_of(states, items.clamp(min=0)).masked_fill(items < 0, IMPOSSIBLE).log_softmax(1)
    )
    return torch.stack([log_shares.clamp(min=UNLIKELY), reader.unknown[items].float()], 2)
