"""What the enricher and SASRec share: item vectors, the encoder and the loss."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.data.arrays import Bools, Ints
from nightfill.models.data.catalog import Catalog
from nightfill.models.data.gaps import Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.encoder import Encoder
from nightfill.models.networks.recipe import NetworkRecipe
from nightfill.models.networks.tokens import MASK, ROLES, ROLES_PER_KIND, Tokens

WORD_ROWS = 2**14
ITEMS_PER_TOKEN, MAX_TRAINING_TOKENS = 16, 16_384
CPU_INFERENCE_TOKENS, GPU_INFERENCE_TOKENS = 4096, 65_536


class Batch(NamedTuple):
    item: Ints  # [rows, length]
    role: Ints
    real: Bools
    asked: Bools  # the cells whose outputs are wanted
    answer: Ints  # in training, the item for each of them


class Network(nn.Module):
    """A subclass says how histories become batches, for training and for queries."""

    causal: ClassVar[bool]
    item_rows: Tensor
    item_words: Tensor
    word_weights: Tensor

    def __init__(self, recipe: NetworkRecipe, vocabulary_size: int) -> None:
        super().__init__()
        self.recipe = recipe
        # Row 0 stays zero, for items outside the vocabulary: they are known by their words alone.
        self.items = nn.Parameter(F.pad(0.02 * torch.randn(vocabulary_size, recipe.width), (0, 0, 1, 0)))
        self.words = nn.Parameter(0.02 * torch.randn(WORD_ROWS if recipe.reads_text else 1, recipe.width))
        self.roles = nn.Parameter(0.02 * torch.randn(ROLES, recipe.width))
        self.encoder = Encoder(recipe, self.causal)

    def training_batches(self, data: Interactions, random: np.random.Generator) -> list[Batch]:
        """One epoch of training."""
        raise NotImplementedError

    def query_batches(self, tokens: Tokens, gaps: Gaps) -> Iterator[tuple[Ints, Batch]]:
        """Batches that ask once for each gap, with the gaps' row numbers."""
        raise NotImplementedError

    def grow(self, vocabulary_size: int) -> None:
        """A new item starts as its words alone, or at random if the network reads none."""
        spread = 0.0 if self.recipe.reads_text else 0.02
        new = spread * torch.randn(vocabulary_size + 1 - len(self.items), self.recipe.width)
        self.items = nn.Parameter(torch.cat([self.items.detach(), new.to(self.items.device)]))

    def bind(self, catalog: Catalog, rows: Ints) -> None:
        """From now on, take items by their numbers in this catalog; `rows` are their vocabulary rows."""
        words = np.hstack([catalog.title_words, catalog.category_words])
        present = (words > 0) & self.recipe.reads_text
        weights = (present / np.sqrt(present.sum(1, keepdims=True).clip(1))).astype("f")
        arrays = {"item_rows": rows, "item_words": words % len(self.words), "word_weights": weights}
        for name, array in arrays.items():  # as buffers, they move with the network
            self.register_buffer(name, self.tensor(array), persistent=False)

    def tensor(self, array: np.typing.ArrayLike) -> Tensor:
        return torch.as_tensor(array, device=self.items.device)

    def item_vectors(self, items: Tensor) -> Tensor:
        text = F.embedding_bag(
            self.item_words[items], self.words, mode="sum", per_sample_weights=self.word_weights[items]
        )
        return F.embedding(self.item_rows[items], self.items, padding_idx=0) + text

    def encode(self, batch: Batch, vectors: Tensor) -> Tensor:
        """The output for each asked cell, given every cell's item vector."""
        masked = self.tensor(batch.role // ROLES_PER_KIND == MASK)
        x = vectors * ~masked[..., None] + F.embedding(self.tensor(batch.role), self.roles)
        real, cells = self.tensor(batch.real), self.tensor(np.flatnonzero(batch.asked))
        states: Tensor = self.encoder(x, real, masked & self.recipe.masks_share_a_pass, cells)
        return states

    @torch.no_grad()
    def states(self, tokens: Tokens, gaps: Gaps, table: Tensor) -> Tensor:
        """One vector for each gap. Its product with a row of `table` scores that item."""
        self.eval()
        states = table.new_empty(len(gaps), table.shape[1])
        for rows, batch in self.query_batches(tokens, gaps) if len(gaps) else ():
            states[self.tensor(rows)] = self.encode(batch, table[self.tensor(batch.item)])
        return states

    def loss(self, batch: Batch, negatives: Ints, log_chances: Tensor) -> Tensor:
        """How badly each answer stands out from the negatives. A `NegativeSampler` draws them."""
        items = np.concatenate([batch.item.ravel(), batch.answer, negatives])
        used, where = np.unique(items, return_inverse=True)
        vectors = F.embedding(self.tensor(where), self.item_vectors(self.tensor(used)))
        inputs, answers, others = vectors.split([batch.item.size, len(batch.answer), len(negatives)])
        states = self.encode(batch, inputs.unflatten(0, batch.item.shape))
        right: Tensor = (states * answers).sum(1)
        if self.recipe.loss == "binary":
            return (F.softplus(-right) + F.softplus((states * others).sum(1))).mean()
        logits = torch.addmm(-log_chances, states, others.T)
        if not log_chances.ndim:
            return F.cross_entropy(logits, self.tensor(np.searchsorted(negatives, batch.answer)))
        # Sampled negatives estimate the whole sum, and may have missed the answer's own share of it.
        return -torch.cat([right[:, None].type_as(logits), logits], 1).log_softmax(1)[:, 0].mean()

    @property
    def training_tokens(self) -> int:
        """Each step updates every item's vector, so a large vocabulary takes fewer, larger steps."""
        return max(self.recipe.batch_tokens, min(len(self.items) // ITEMS_PER_TOKEN, MAX_TRAINING_TOKENS))

    @property
    def inference_tokens(self) -> int:
        return CPU_INFERENCE_TOKENS if self.items.is_cpu else GPU_INFERENCE_TOKENS
