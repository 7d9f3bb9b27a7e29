"""The enrichment paper's experiments: each shopper's last event is the target, and its time is unknown."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from nightfill.models.data.arrays import Floats, Ints, changes
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import NO_FILLS, Fills, Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.networks.network import Network
from nightfill.models.networks.predictor import Predictor
from nightfill.models.networks.progress import Progress, Track
from nightfill.models.networks.trainer import train
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import Recipe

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


def leave_last_out(data: Interactions) -> Cases:
    opens = changes(data.user)
    last = np.roll(opens, -1) & ~opens & data.target
    rest, user = data.where(~last), data.user[last]
    cut = rest.start[user + 1]
    day = rest.day[cut - 1]
    return Cases(rest, Gaps(user, cut, day, day), np.arange(len(user)), data.item[last])


def trained_networks(data: Interactions, recipe: Recipe, device: torch.device, track: Track) -> Model:
    """Stopped early on the last events of `data`, which are then trained on as well."""
    model, validation = Model(recipe, []).to(device), leave_last_out(data)
    model.extend_vocabulary(data)
    model.enricher = train_through(model.enricher, data, validation, recipe.seed, Progress(track))
    model.sasrec = train_through(model.sasrec, data, validation, recipe.seed, Progress(track))
    return model


def train_through[N: Network](
    network: N, data: Interactions, validation: Cases, seed: int, progress: Progress
) -> N:
    epochs = network.recipe.epochs_for(data)
    network = train(network, validation.data, epochs, seed, progress, validation.at_most(VALIDATION_QUERIES))
    return train(network, data, max(1, epochs // 8), seed, progress)


def scenarios(model: Model, cases: Cases) -> Iterator[Result]:
    """The paper's nine scenarios, of which the second is plain SASRec, and BERT4Rec."""
    data, random = cases.data, np.random.default_rng(model.recipe.seed)
    inner = ~changes(data.user)
    thinned = data.where(~inner | (random.random(len(data)) >= REMOVED_SHARE))
    yield score_network("1: 15% of events removed", model.sasrec, cases, history=thinned)
    yield score_network("2: no fills (SASRec)", model.sasrec, cases)
    placements = {
        f"{n}: {rate:.0%} random masks": (random.random(len(data)) < rate, 1)
        for n, rate in MASK_RATES.items()
    }
    placements["8: one fill between sessions"] = (data.opens_session, 1)
    placements["9: two fills between sessions"] = (data.opens_session, 2)
    for name, (masked, count) in placements.items():
        gaps = Gaps.before_entries(data, np.flatnonzero(masked & inner))
        best = [
            logits.topk(count).indices.cpu().numpy()
            for _, logits in _logits(model.enricher, data, gaps, NO_FILLS)
        ]
        items = np.concatenate([np.zeros((0, count), np.int64), *best]).ravel()
        yield score_network(name, model.sasrec, cases, Fills(gaps.cut.repeat(count), items))
    yield score_network("BERT4Rec (the enricher)", model.enricher, cases)


def score_network(
    system: str, network: Network, cases: Cases, fills: Fills = NO_FILLS, history: Interactions | None = None
) -> Result:
    """`history` is what the network reads, if that is not the cases' own log."""
    data, history = cases.data, history or cases.data
    gaps, contenders = replace(cases.gaps, cut=history.start[cases.gaps.user + 1]), sampled_contenders(cases)
    full, sampled = [], []
    for rows, logits in _logits(network, history, gaps, fills, data):
        full.append(logits.topk(min(K, logits.shape[1])).indices.cpu().numpy())
        sampled.append(logits.gather(1, network.tensor(contenders[rows])).cpu().numpy())
    slots = int(np.count_nonzero(~changes(data.user)))
    among_sampled = best_of(contenders, np.concatenate(sampled))
    return Result(
        system, len(fills.cut), slots, Scores.of(cases, among_sampled), Scores.of(cases, np.concatenate(full))
    )


def sampled_contenders(cases: Cases) -> Ints:
    """[cases, 100]: the negatives, then the answer, which so loses any tie."""
    data, random = cases.data, np.random.default_rng(0)
    known, rows = np.flatnonzero(Eligibility.for_fills(data).items), []
    for user, answer in zip(cases.gaps.user, cases.answer_item, strict=True):
        own = np.append(data.item[data.start[user] : data.start[user + 1]], answer)
        drawn = random.choice(known, min(len(known), NEGATIVES + len(own)), replace=False)
        rows.append(np.append(np.resize(drawn[~np.isin(drawn, own)], NEGATIVES), answer))
    return np.array(rows)


def best_of(contenders: Ints, scores: Floats) -> Ints:
    return np.take_along_axis(contenders, np.argsort(-scores, axis=1, kind="stable")[:, :K], 1)


def _logits(
    network: Network, history: Interactions, gaps: Gaps, fills: Fills, data: Interactions | None = None
) -> Iterator[tuple[slice, torch.Tensor]]:
    predictor, data = Predictor(network), data or history
    states = predictor.states(history, gaps, fills)
    return predictor.eligible_logits(states, data, gaps.user, Eligibility.for_fills(data))
