"""Everything that is learned."""

import copy
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import Interactions
from nightfill.models.features.linear import Linear
from nightfill.models.features.titles import encode_titles
from nightfill.models.networks.enricher import Enricher
from nightfill.models.networks.sasrec import SASRec
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.calibration import Calibration
from nightfill.models.ranking.elsewhere import Elsewhere
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.ranking.scorer import Scorer

BLENDS = ("gap_blend", "next_blend", "new_blend")


class Model(nn.Module):
    """Two networks, the blends of fills and of lists, the fills' calibration, and where trips hide."""

    title_vectors: Tensor

    def __init__(self, recipe: Recipe, vocabulary: list[str]) -> None:
        super().__init__()
        torch.manual_seed(recipe.seed)
        self.recipe, self.vocabulary = recipe, vocabulary
        self.seen_through = 0  # the last day that any part was trained on
        self.share: float | None = None  # of the shop's shoppers that it was trained on, if known
        self.reads_fills_from: float | None = 0.0  # the confidence at which SASRec reads a fill; None: never
        self.enricher = Enricher(recipe.enricher, len(vocabulary))
        self.sasrec = SASRec(recipe.sasrec, len(vocabulary))
        self.gap_blend = Blend(recipe.parts(still_open=False), Scorer() if recipe.blends else None)
        self.next_blend = Blend(recipe.parts(still_open=True), Scorer() if recipe.blends else None)
        self.new_blend: Blend | None = None  # for items new to the shopper, where lists have others too
        self.register_buffer("title_vectors", torch.zeros(0, 0, dtype=torch.half))  # by vocabulary row
        self.calibration = Calibration()
        self.elsewhere = Elsewhere()

    @property
    def device(self) -> torch.device:
        return self.sasrec.items.device

    @property
    def blends(self) -> dict[str, Blend]:
        return {name: blend for name in BLENDS if (blend := getattr(self, name))}

    def bind(self, catalog: Catalog) -> Self:
        """From now on, take items by their numbers in this catalog."""
        rows = pc.index_in(catalog.ids, pa.array(self.vocabulary, pa.string())).fill_null(-1).to_numpy() + 1
        self.enricher.bind(catalog, rows)
        self.sasrec.bind(catalog, rows)
        return self

    def extend_vocabulary(self, data: Interactions) -> None:
        """Prepare to train on the log. New items get new rows, and the old ones keep theirs."""
        known = set(self.vocabulary)
        seen = data.catalog.ids.filter(data.seen).to_pylist()
        new = [item for item in seen if item not in known]
        self.vocabulary = self.vocabulary + new
        if self.recipe.title_model and new:
            titles = data.catalog.titles.take(pc.index_in(new, data.catalog.ids)).to_pylist()
            vectors = torch.as_tensor(encode_titles(self.recipe.title_model, titles), device=self.device)
            self.title_vectors = torch.cat([self.title_vectors, vectors]) if known else vectors
        self.seen_through, self.share = data.last_day, data.share
        torch.manual_seed(self.recipe.seed + self.seen_through)
        self.enricher.grow(len(self.vocabulary))
        self.sasrec.grow(len(self.vocabulary))
        self.bind(data.catalog)

    def title_likeness(self) -> Linear:
        """The cosine of two items' title vectors, less what all the shop's titles share."""
        rows = self.sasrec.item_rows.cpu().numpy()
        items, vectors = np.flatnonzero(rows), self.title_vectors.float()
        vectors = F.normalize(vectors - vectors.mean(0)) * vectors.any(1, keepdim=True)
        vectors = vectors[self.sasrec.tensor(rows[items] - 1)]
        return Linear(items, len(rows), [vectors, vectors.T], unit=0.2)

    def variant(self, **changes: Blend | float | None) -> Self:
        """The same networks with another blend or other fills, for comparisons."""
        model = copy.copy(self)
        model._modules = dict(self._modules)
        for name, value in changes.items():
            setattr(model, name, value)
        return model.to(self.device)
