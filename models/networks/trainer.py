"""The one training loop."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nightfill.models.data.gaps import NO_FILLS, Fills
from nightfill.models.data.interactions import Interactions
from nightfill.models.data.splits import Cases
from nightfill.models.networks.negatives import NegativeSampler
from nightfill.models.networks.network import Batch, Network
from nightfill.models.networks.predictor import Predictor
from nightfill.models.networks.progress import Progress

WARM_UP_STEPS = 30
WEIGHT_DECAY = 0.05
NO_KERNEL_CACHES = {"LRU_CACHE_CAPACITY": "1", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "0"}


@dataclass(frozen=True)
class Trainer[M: nn.Module, T]:
    """Fits a network of any kind, with AdamW and early stopping."""

    batches: Callable[[], Sequence[T]]  # one epoch
    loss: Callable[[M, T], Tensor]
    learning_rate: float
    validate: Callable[[M], float] | None = None  # a score on held-out data
    patience: int = 0

    def fit(self, network: M, epochs: int, random: np.random.Generator, progress: Progress) -> M:
        """A trained copy: its running average, at the epoch of the best validation or else the last."""
        live, average = copy.deepcopy(network).train(), copy.deepcopy(network)
        weights, averaged = list(live.parameters()), list(average.parameters())
        optimizer = torch.optim.AdamW(weights, self.learning_rate, weight_decay=WEIGHT_DECAY, fused=True)
        best, best_score, best_epoch, steps = average, -np.inf, 0, 0
        for epoch in progress.track(range(1, epochs + 1), f"Training {type(network).__name__}"):
            batches, losses = self.batches(), []
            follow = get_ema_multi_avg_fn(1 - 1 / max(1, len(batches)))  # forgets over about one epoch
            for index in random.permutation(len(batches)):
                steps += 1
                optimizer.param_groups[0]["lr"] = self.learning_rate * min(1, steps / WARM_UP_STEPS)
                losses.append(descend(optimizer, self.loss(live, batches[index])))
                follow(averaged, weights, steps)
            score = self.validate(average) if self.validate else None
            progress.record(type(network).__name__.lower(), epoch, losses, score)
            if score is not None and score > best_score:
                best, best_score, best_epoch = copy.deepcopy(average), score, epoch
            elif score is not None and epoch - best_epoch >= self.patience:
                break
        return best


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def train[N: Network](
    network: N,
    data: Interactions,
    epochs: int,
    seed: int,
    progress: Progress,
    validation: Cases | None = None,
) -> N:
    """A trained copy of a bound network, at the epoch that did best on `validation`."""
    # PyTorch would keep a CPU kernel for each shape of batch. Ours seldom repeat, and they pin gigabytes.
    os.environ.update(NO_KERNEL_CACHES)
    random = np.random.default_rng(seed)
    sampler, device = NegativeSampler(network, data, random), network.items.device
    halved = has_bfloat16(device)

    def loss(live: N, batch: Batch) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            return live.loss(batch, *sampler.draw(len(batch.answer)))

    trainer: Trainer[N, Batch] = Trainer(
        batches=lambda: [batch for batch in network.training_batches(data, random) if len(batch.answer)],
        loss=loss,
        learning_rate=network.recipe.learning_rate,
        validate=(lambda average: rank_quality(average, validation)) if validation else None,
        patience=network.recipe.patience,
    )
    torch.manual_seed(seed)
    return trainer.fit(network, epochs, random, progress)


def has_bfloat16(device: torch.device) -> bool:
    """Its products are several times as fast as float32's, but slower where they have to be emulated."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def rank_quality(network: Network, cases: Cases, fills: Fills = NO_FILLS) -> float:
    """The answers' mean discounted gain with no cut-off, which is steadier than NDCG@10."""
    predictor = Predictor(network)
    states, known = predictor.states(cases.data, cases.gaps, fills), (~predictor.unknown).float()
    pairs, ranks = network.tensor(np.stack([cases.answer_gap, cases.answer_item])), []
    for gap, item in pairs.split(predictor.gaps_at_once, 1):
        logits = predictor.logits(states[gap])
        beaten = logits.lt_(logits.gather(1, item[:, None])) @ known  # so ties and NaN rank last
        ranks.append((known.sum() - beaten).clamp(min=1))
    gains = 1 / np.log2(torch.cat(ranks).double().cpu().numpy() + 1)
    return float(np.sum(gains / cases.answer_counts[cases.answer_gap])) / len(cases)
