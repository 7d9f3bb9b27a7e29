"""The one training loop."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nightfill.models.arrays import Ints
from nightfill.models.gaps import NO_FILLS, Fills
from nightfill.models.log import Log
from nightfill.models.networks.network import Batch, Network
from nightfill.models.networks.reader import Reader
from nightfill.models.protocols import Cases

M = TypeVar("M", bound=nn.Module)
N = TypeVar("N", bound=Network)
T = TypeVar("T")

SAMPLED_RIVALS = 768
WARM_UP_STEPS = 30
WEIGHT_DECAY = 0.05
NO_KERNEL_CACHES = {"LRU_CACHE_CAPACITY": "1", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "0"}


class Track(Protocol):
    """Shows progress."""

    def __call__(self, steps: Iterable[T], label: str) -> Iterable[T]: ...


@dataclass(frozen=True)
class Course(Generic[M, T]):
    """What a network of any kind learns from."""

    batches: Callable[[], Sequence[T]]  # one epoch
    loss: Callable[[M, T], Tensor]
    learning_rate: float
    quality: Callable[[M], float] | None = None  # on held-out data
    patience: int = 0

    def teach(self, network: M, epochs: int, random: np.random.Generator, track: Track) -> M:
        """A trained copy: its running average, at the epoch of the best quality or else the last."""
        learner, average = copy.deepcopy(network).train(), copy.deepcopy(network)
        weights, averaged = list(learner.parameters()), list(average.parameters())
        optimizer = torch.optim.AdamW(weights, self.learning_rate, weight_decay=WEIGHT_DECAY, fused=True)
        best, best_score, best_epoch, steps = average, -np.inf, 0, 0
        for epoch in track(range(epochs), f"Training {type(network).__name__}"):
            batches = self.batches()
            follow = get_ema_multi_avg_fn(1 - 1 / max(1, len(batches)))  # forgets over about one epoch
            for index in random.permutation(len(batches)):
                steps += 1
                optimizer.param_groups[0]["lr"] = self.learning_rate * min(1, steps / WARM_UP_STEPS)
                optimizer.zero_grad()
                self.loss(learner, batches[index]).backward()
                optimizer.step()
                follow(averaged, weights, steps)
            if self.quality:
                score = self.quality(average)
                if score > best_score:
                    best, best_score, best_epoch = copy.deepcopy(average), score, epoch
                elif epoch - best_epoch >= self.patience:
                    break
        return best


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
    """A trained copy of a bound network, at the epoch that did best on `validation`."""
    # PyTorch would keep a CPU kernel for each shape of batch. Ours seldom repeat, and they pin gigabytes.
    os.environ.update(NO_KERNEL_CACHES)
    random = np.random.default_rng(seed)
    rivals, device = Rivals(network, log, random), network.items.device
    halved = has_bfloat16(device)

    def loss(learner: N, batch: Batch) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            return learner.loss(batch, *rivals.draw(len(batch.answer)))

    course: Course[N, Batch] = Course(
        batches=lambda: [batch for batch in network.examples(log, random) if len(batch.answer)],
        loss=loss,
        learning_rate=network.recipe.learning_rate,
        quality=(lambda average: rank_quality(average, validation)) if validation else None,
        patience=network.recipe.patience,
    )
    torch.manual_seed(seed)
    return course.teach(network, epochs, random, track)


def has_bfloat16(device: torch.device) -> bool:
    """Its products are several times as fast as float32's, but slower where they have to be emulated."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def rank_quality(network: Network, cases: Cases, fills: Fills = NO_FILLS) -> float:
    """The answers' mean discounted gain with no cut-off, which is steadier than NDCG@10."""
    reader = Reader(network)
    states, known = reader.states(cases.log, cases.gaps, fills), (~reader.unknown).float()
    pairs, ranks = network.tensor(np.stack([cases.answer_gap, cases.answer_item])), []
    for gap, item in pairs.split(reader.gaps_at_once, 1):
        logits = reader.logits(states[gap])
        beaten = logits.lt_(logits.gather(1, item[:, None])) @ known  # so ties and NaN rank last
        ranks.append((known.sum() - beaten).clamp(min=1))
    gains = 1 / np.log2(torch.cat(ranks).double().cpu().numpy() + 1)
    return float(np.sum(gains / cases.answer_counts[cases.answer_gap])) / len(cases)
