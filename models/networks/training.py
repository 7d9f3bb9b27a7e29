"""The one training loop."""

import copy
from collections.abc import Iterable
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nightfill.models.arrays import Ints
from nightfill.models.gaps import NO_FILLS, Fills
from nightfill.models.log import Log
from nightfill.models.networks.network import Network
from nightfill.models.networks.reader import Reader
from nightfill.models.protocols import Cases

N = TypeVar("N", bound=Network)
T = TypeVar("T")

SAMPLED_RIVALS = 768
WARM_UP_STEPS = 30
WEIGHT_DECAY = 0.05
VALIDATION_BATCH = 256


class Track(Protocol):
    """Shows progress."""

    def __call__(self, steps: Iterable[T], label: str) -> Iterable[T]: ...


class Rivals:
    """The items that an answer has to beat: all, a sample that leans to popular ones, or one each."""

    def __init__(self, network: Network, log: Log, random: np.random.Generator) -> None:
        self.network, self.random, self.items = network, random, np.flatnonzero(log.seen)
        weight = np.sqrt(np.bincount(log.item)[self.items])
        self.chance = weight / weight.sum()
        self.cumulative = np.cumsum(self.chance)[:-1]

    def draw(self, answers: int) -> tuple[Ints, Tensor]:
        """Rivals, and the log of how often each is expected in the draw."""
        loss, certain = self.network.recipe.loss, self.network.tensor(np.float32(0))
        if loss == "binary":
            return self.random.choice(self.items, answers), certain
        if loss == "softmax" or len(self.items) <= SAMPLED_RIVALS:
            return self.items, certain
        drawn = np.searchsorted(self.cumulative, self.random.random(SAMPLED_RIVALS))
        return self.items[drawn], self.network.tensor(np.log(self.chance[drawn] * SAMPLED_RIVALS).astype("f"))


def train(network: N, log: Log, epochs: int, seed: int, track: Track, validation: Cases | None = None) -> N:
    """A trained copy of a bound network: its running average, at the epoch that did best on `validation`."""
    random, recipe = np.random.default_rng(seed), network.recipe
    torch.manual_seed(seed)
    learner, average = copy.deepcopy(network).train(), copy.deepcopy(network)
    rivals = Rivals(learner, log, random)
    optimizer = torch.optim.AdamW(
        learner.parameters(), recipe.learning_rate, weight_decay=WEIGHT_DECAY, fused=True
    )
    best, best_score, best_epoch, steps = average, -np.inf, 0, 0
    for epoch in track(range(epochs), f"Training {type(network).__name__}"):
        batches = [batch for batch in learner.examples(log, random) if len(batch.answer)]
        follow = get_ema_multi_avg_fn(1 - 1 / max(1, len(batches)))  # forgets over about one epoch
        for index in random.permutation(len(batches)):
            steps += 1
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(1, steps / WARM_UP_STEPS)
            with torch.autocast("cuda", torch.bfloat16, enabled=learner.items.is_cuda):
                loss = learner.loss(batches[index], *rivals.draw(len(batches[index].answer)))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            follow(list(average.parameters()), list(learner.parameters()), steps)
        if validation:
            score = rank_quality(average, validation)
            if score > best_score:
                best, best_score, best_epoch = copy.deepcopy(average), score, epoch
            elif epoch - best_epoch >= recipe.patience:
                break
    return best


def rank_quality(network: Network, cases: Cases, fills: Fills = NO_FILLS) -> float:
    """The answers' mean discounted gain with no cut-off, which is steadier than NDCG@10."""
    reader = Reader(network, cases.log)
    states, gain = reader.states(cases.gaps, fills), 0.0
    for done in range(0, len(cases.answer_gap), VALIDATION_BATCH):
        gap, item = (
            answers[done : done + VALIDATION_BATCH] for answers in (cases.answer_gap, cases.answer_item)
        )
        logits = reader.logits(states[network.tensor(gap)])
        right = logits.gather(1, network.tensor(item.astype(np.int64))[:, None])
        rank = (~(logits[:, ~reader.unknown] <= right)).sum(1).cpu().numpy()  # NaN ranks last
        gain += float(np.sum(1 / np.log2(rank + 2) / cases.answer_counts[gap]))
    return gain / len(cases)
