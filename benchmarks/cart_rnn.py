"""The recurrent baselines of the add-to-cart comparison, trained on the CNN's examples and loop."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.cart.sessions import Sessions
from nightfill.models.cart.trainer import examples_for, fitted_network, untrained_output
from nightfill.models.networks.progress import Progress

WIDTH, LENGTH = 100, 10


class GRUs(nn.Module):
    """A GRU on ids and, in parallel if it reads text, one on TF-IDF bags of words."""

    def __init__(self, sessions: Sessions, reads_text: bool) -> None:
        super().__init__()
        # The row after the last item's stands for unknown items and for padding.
        self.blank = len(sessions.items)
        padded = np.pad(sessions.words, ((0, 1), (0, 0)))
        _, words, holders = np.unique(padded, return_inverse=True, return_counts=True)
        weights = np.log1p(self.blank / holders)[words] * (padded > 0)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True).clip(min=1e-9)
        self.register_buffer("words", torch.as_tensor(words))
        self.register_buffer("weights", torch.as_tensor(weights, dtype=torch.float32))
        self.ids = nn.Embedding(self.blank + 1, WIDTH, self.blank)
        self.ids.weight.data *= 0.1
        self.text = nn.EmbeddingBag(len(holders), WIDTH, mode="sum") if reads_text else None
        self.grus = nn.ModuleList(nn.GRU(WIDTH, WIDTH, batch_first=True) for _ in range(1 + reads_text))
        self.output = untrained_output(WIDTH * len(self.grus), sessions)

    def forward(self, clicks: np.ndarray) -> Tensor:
        used, where = (torch.as_tensor(a, device=self.words.device) for a in np.unique(clicks, False, True))
        inputs = [self.ids(used)]
        if self.text:
            inputs.append(self.text(self.words[used], per_sample_weights=self.weights[used]))
        states = [
            gru(nn.functional.embedding(where, x))[1][0] for gru, x in zip(self.grus, inputs, strict=True)
        ]
        return self.output(nn.functional.dropout(torch.cat(states, 1), 0.1, self.training))


class Recurrent:
    def __init__(self, sessions: Sessions, recipe: CartRecipe, device: torch.device) -> None:
        def logits(network: GRUs, ends: np.ndarray) -> Tensor:
            clicks = ends[:, None] + np.arange(1 - LENGTH, 1)
            real = clicks >= sessions.start[ends, None]
            return network(np.where(real, sessions.item[clicks], network.blank))

        torch.manual_seed(recipe.seed)
        network = GRUs(sessions, recipe.reads_text).to(device)
        self.network = fitted_network(
            network, logits, recipe, sessions, examples_for(recipe, sessions), Progress()
        )
        self.ids = np.array([item.id for item in sessions.items], object)
        self.numbers = {name: number for number, name in enumerate(self.ids)}

    @torch.no_grad()
    def rank(self, sessions: Sequence[Sequence[str]], k: int) -> list[list[str]]:
        padded = (([None] * LENGTH + list(viewed))[-LENGTH:] for viewed in sessions)
        clicks = np.array([[self.numbers.get(name, self.network.blank) for name in row] for row in padded])
        best = [self.network(part).topk(k).indices for part in np.array_split(clicks, 1 + len(clicks) // 500)]
        return self.ids[torch.cat(best).cpu().numpy()].tolist()
