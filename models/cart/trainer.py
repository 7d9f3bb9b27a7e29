"""Every prefix of a session, labelled with all that was added to the cart after it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from nightfill.models.cart.characters import Item, encode, extent, frames
from nightfill.models.cart.network import CharacterCNN
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.cart.sessions import Sessions
from nightfill.models.data.arrays import Ints
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import Trainer

BATCH = 128
ROUND_STEPS = 60  # the loop's running average forgets over about one round
NORM_BATCHES = 10
MAX_OUTPUTS = 8192  # the most carted items; the blend reaches the others through the graph
HALF_LIFE = 60  # in days, of a prefix's chance to be drawn


def outputs(sessions: Sessions) -> int:
    return min(len(np.unique(sessions.item[sessions.carted])), MAX_OUTPUTS)


def examples_for(recipe: CartRecipe, sessions: Sessions) -> int:
    return min(recipe.passes * len(sessions.ends), recipe.max_examples)


def untrained_output(features: int, sessions: Sessions) -> nn.Linear:
    """An output layer that starts out ranking by popularity."""
    layer = nn.Linear(features, outputs(sessions))
    carts = sessions.counts(HALF_LIFE)[1][: outputs(sessions)] + 0.1
    layer.weight.data.zero_()
    layer.bias.data.copy_(torch.as_tensor(np.log(carts / carts.mean())))
    return layer


def untrained_network(recipe: CartRecipe, sessions: Sessions) -> CharacterCNN:
    torch.manual_seed(recipe.seed)
    read = sessions.items if recipe.reads_text else [Item(item.id) for item in sessions.items]
    network = CharacterCNN(recipe, *extent(read), outputs(sessions))
    network.output = untrained_output(network.output.in_features, sessions)
    return network


def fitted_cnn(
    network: CharacterCNN, recipe: CartRecipe, sessions: Sessions, examples: int, progress: Progress
) -> CharacterCNN:
    characters = encode(sessions.items, network.texts, network.length)

    def logits(live: CharacterCNN, batch: Ints) -> Tensor:
        start = sessions.start[batch]
        clicks = frames(batch + 1 - start, recipe.shortening)
        items, shown = np.unique(sessions.item[start[:, None] + clicks.clip(min=0)], return_inverse=True)
        return live.forward(characters[items], np.where(clicks >= 0, shown, -1))

    return fitted_network(network, logits, recipe, sessions, examples, progress)


def fitted_network[M: nn.Module](
    network: M,
    logits: Callable[[M, Ints], Tensor],
    recipe: CartRecipe,
    sessions: Sessions,
    examples: int,
    progress: Progress,
) -> M:
    """A copy of any network, trained on that many prefixes. Recent ones are drawn more often."""
    random, ends = np.random.default_rng([recipe.seed, sessions.last_day]), sessions.ends
    cumulative = np.cumsum(sessions.freshness(HALF_LIFE)[ends])
    rounds = -(-examples // (BATCH * ROUND_STEPS))
    steps = -(-examples // (BATCH * rounds))

    def batches() -> list[Ints]:
        return list(ends[np.searchsorted(cumulative, cumulative[-1] * random.random((steps, BATCH)))])

    def loss(live: M, batch: Ints) -> Tensor:
        log_chances = logits(live, batch).log_softmax(1)
        row, item = sessions.answers(batch)
        share = (item < log_chances.shape[1]) / np.bincount(row)[row]  # each prefix counts once
        cells = torch.as_tensor(np.stack([row, item.clip(max=log_chances.shape[1] - 1)]))
        return -(log_chances[cells[0], cells[1]] * log_chances.new_tensor(share)).sum() / len(batch)

    network = Trainer(batches, loss, recipe.learning_rate).fit(network, rounds, random, progress)
    with torch.no_grad():  # the loop averages weights, so batch normalisation has to measure them afresh
        update_bn(batches()[:NORM_BATCHES], _Forward(network, logits))
    return network.eval()


class _Forward[M: nn.Module](nn.Module):
    def __init__(self, network: M, logits: Callable[[M, Ints], Tensor]) -> None:
        super().__init__()
        self.network, self.forward = network, partial(logits, network)
