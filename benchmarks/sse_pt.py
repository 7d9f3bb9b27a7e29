"""SSE-PT (Wu et al., 2020): SASRec with a vector for the shopper beside each item's, swapped at random."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.data.arrays import Ints
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import PURCHASE, Interactions
from nightfill.models.data.splits import Cases
from nightfill.models.networks.network import Batch
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.recipe import NetworkRecipe
from nightfill.models.networks.sasrec import SASRec
from nightfill.models.networks.tokens import ROLES_PER_KIND, Tokens, role
from nightfill.models.paper.scenarios import Result, leave_last_out, score_network, train_through
from nightfill.models.ranking.model import Model

SWAPPED_SHOPPERS = 0.9


class SSEPT(SASRec):
    """A token's kind, which is always a purchase in these data sets, carries its shopper instead."""

    def __init__(self, recipe: NetworkRecipe, items: int, shoppers: int) -> None:
        super().__init__(replace(recipe, width=2 * recipe.width), items)
        self.shoppers = nn.Parameter(0.02 * torch.randn(shoppers, recipe.width))

    def training_batches(self, data: Interactions, random: np.random.Generator) -> list[Batch]:
        return super().training_batches(replace(data, kind=data.user + PURCHASE), random)

    def query_batches(self, tokens: Tokens, gaps: Gaps) -> Iterator[tuple[Ints, Batch]]:
        return super().query_batches(replace(tokens, kind=tokens.user + PURCHASE), gaps)

    def item_vectors(self, items: Tensor) -> Tensor:
        half = self.shoppers.shape[1]
        return F.pad(super().item_vectors(items)[:, :half], (0, half))

    def encode(self, batch: Batch, vectors: Tensor) -> Tensor:
        shopper = self.tensor(batch.role[:, -1] // ROLES_PER_KIND - PURCHASE)
        if self.training:
            swapped = torch.rand_like(shopper, dtype=torch.float) < SWAPPED_SHOPPERS
            shopper = torch.where(swapped, torch.randint_like(shopper, len(self.shoppers)), shopper)
        personal = F.pad(F.embedding(shopper, self.shoppers), (self.shoppers.shape[1], 0))
        plain = batch._replace(role=role(PURCHASE, batch.role % ROLES_PER_KIND))
        return super().encode(plain, vectors + personal[:, None])


def score_sse_pt(model: Model, cases: Cases) -> Result:
    """Trained as the model's SASRec was."""
    data = cases.data
    network = SSEPT(model.recipe.sasrec, len(model.vocabulary), len(data.user_ids)).to(model.device)
    network.bind(data.catalog, model.sasrec.item_rows.cpu().numpy())
    return score_network(
        "SSE-PT", train_through(network, data, leave_last_out(data), model.recipe.seed, Progress()), cases
    )
