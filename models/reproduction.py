"""The enrichment paper's experiments: each shopper's last event is the target, and its time is unknown."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from nightfill.models.arrays import Floats, Ints, changes
from nightfill.models.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.log import Log
from nightfill.models.metrics import K, Scores
from nightfill.models.model import Model
from nightfill.models.networks.network import Network
from nightfill.models.networks.reader import Reader
from nightfill.models.networks.training import N, Track, train
from nightfill.models.protocols import Cases
from nightfill.models.recipe import Recipe

NEGATIVES = 99
REMOVED_SHARE = 0.15
MASK_RATES = {3: 0.2, 4: 0.3, 5: 0.4, 6: 0.5, 7: 0.6}  # by scenario
VALIDATION_QUERIES = 4000


@dataclass(frozen=True)
class Result:
    system: str
    masks: int
    slots: int  # the places between two events, where a mask could go
    sampled: Scores  # against 99 items that the shopper never took
    full: Scores


def leave_last_out(log: Log) -> Cases:
    opens = changes(log.user)
    last = np.roll(opens, -1) & ~opens & log.target
    rest, user = log.where(~last), log.user[last]
    cut = rest.start[user + 1]
    day = rest.day[cut - 1]
    return Cases(rest, Gaps(user, cut, day, day), np.arange(len(user)), log.item[last])


def trained_networks(log: Log, recipe: Recipe, device: torch.device, track: Track) -> Model:
    """Stopped early on the last events of `log`, which are then trained on as well."""
    model, validation = Model(recipe, []).to(device), leave_last_out(log)
    model.take_in(log)
    model.enricher = train_through(model.enricher, log, validation, recipe.seed, track)
    model.sasrec = train_through(model.sasrec, log, validation, recipe.seed, track)
    return model


def train_through(network: N, log: Log, validation: Cases, seed: int, track: Track) -> N:
    epochs = network.recipe.epochs_for(len(log))
    network = train(network, validation.log, epochs, seed, track, validation.at_most(VALIDATION_QUERIES))
    return train(network, log, max(1, epochs // 8), seed, track)


def scenarios(model: Model, cases: Cases) -> Iterator[Result]:
    """The paper's nine scenarios, of which the second is plain SASRec, and BERT4Rec."""
    log, random = cases.log, np.random.default_rng(model.recipe.seed)
    inner = ~changes(log.user)
    thinned = log.where(~inner | (random.random(len(log)) >= REMOVED_SHARE))
    yield judge("1: 15% of events removed", model.sasrec, cases, history=thinned)
    yield judge("2: no fills (SASRec)", model.sasrec, cases)
    placements = {
        f"{n}: {rate:.0%} random masks": (random.random(len(log)) < rate, 1) for n, rate in MASK_RATES.items()
    }
    placements["8: one fill between sessions"] = (log.opens_session, 1)
    placements["9: two fills between sessions"] = (log.opens_session, 2)
    for name, (masked, count) in placements.items():
        gaps = Gaps.before_entries(log, np.flatnonzero(masked & inner))
        best = [
            logits.topk(count).indices.cpu().numpy()
            for _, logits in _logits(model.enricher, log, gaps, NO_FILLS)
        ]
        items = np.concatenate([np.zeros((0, count), np.int64), *best]).ravel()
        yield judge(name, model.sasrec, cases, Fills(gaps.cut.repeat(count), items))
    yield judge("BERT4Rec (the enricher)", model.enricher, cases)


def judge(
    system: str, network: Network, cases: Cases, fills: Fills = NO_FILLS, history: Log | None = None
) -> Result:
    """`history` is what the network reads, if that is not the cases' own log."""
    log, history = cases.log, history or cases.log
    gaps, contenders = replace(cases.gaps, cut=history.start[cases.gaps.user + 1]), sampled_contenders(cases)
    full, sampled = [], []
    for rows, logits in _logits(network, history, gaps, fills, log):
        full.append(logits.topk(min(K, logits.shape[1])).indices.cpu().numpy())
        sampled.append(logits.gather(1, network.tensor(contenders[rows])).cpu().numpy())
    slots = int(np.count_nonzero(~changes(log.user)))
    among_sampled = best_of(contenders, np.concatenate(sampled))
    return Result(
        system, len(fills.cut), slots, Scores.of(cases, among_sampled), Scores.of(cases, np.concatenate(full))
    )


def sampled_contenders(cases: Cases) -> Ints:
    """[cases, 100]: the negatives, then the answer, which so loses any tie."""
    log, random = cases.log, np.random.default_rng(0)
    known, rows = np.flatnonzero(log.candidates), []
    for user, answer in zip(cases.gaps.user, cases.answer_item, strict=True):
        own = np.append(log.item[log.start[user] : log.start[user + 1]], answer)
        drawn = random.choice(known, min(len(known), NEGATIVES + len(own)), replace=False)
        rows.append(np.append(np.resize(drawn[~np.isin(drawn, own)], NEGATIVES), answer))
    return np.array(rows)


def best_of(contenders: Ints, scores: Floats) -> Ints:
    return np.take_along_axis(contenders, np.argsort(-scores, axis=1, kind="stable")[:, :K], 1)


def _logits(
    network: Network, history: Log, gaps: Gaps, fills: Fills, log: Log | None = None
) -> Iterator[tuple[slice, torch.Tensor]]:
    reader, log = Reader(network), log or history
    states = reader.states(history, gaps, fills)
    return reader.open_logits(states, log, gaps.user, log.candidates, log.has_rebuying)
