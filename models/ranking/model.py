"""Everything that is learned."""

import copy
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import nn

from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.enricher import Enricher
from nightfill.models.networks.sasrec import SASRec
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.calibration import Calibration
from nightfill.models.ranking.elsewhere import Elsewhere
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.ranking.scorer import Scorer


class Model(nn.Module):
    """Two networks, a blend for fills and one for lists, the fills' calibration, and where trips hide."""

    def __init__(self, recipe: Recipe, vocabulary: list[str]) -> None:
        super().__init__()
        torch.manual_seed(recipe.seed)
        self.recipe, self.vocabulary = recipe, vocabulary
        self.seen_through = 0  # the last day that any part was trained on
        self.share: float | None = None  # of the shop's shoppers that it was trained on, if known
        self.reads_fills_from: float | None = 0.0  # the confidence at which SASRec reads a fill; None: never
        self.enricher = Enricher(recipe.enricher, len(vocabulary))
        self.sasrec = SASRec(recipe.sasrec, len(vocabulary))
        self.gap_blend = Blend(["enricher"], Scorer() if recipe.blends else None, network_weight=0.2)
        networks = ["sasrec", "enricher"] if recipe.blends else ["sasrec"]
        self.next_blend = Blend(networks, Scorer() if recipe.blends else None)
        self.calibration = Calibration()
        self.elsewhere = Elsewhere()

    @property
    def device(self) -> torch.device:
        return self.sasrec.items.device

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
        self.vocabulary = self.vocabulary + [item for item in seen if item not in known]
        self.seen_through, self.share = data.last_day, data.share
        torch.manual_seed(self.recipe.seed + self.seen_through)
        self.enricher.grow(len(self.vocabulary))
        self.sasrec.grow(len(self.vocabulary))
        self.bind(data.catalog)

    def variant(self, **changes: Blend | float | None) -> Self:
        """The same networks with another blend or other fills, for comparisons."""
        model = copy.copy(self)
        model._modules = dict(self._modules)
        for name, value in changes.items():
            setattr(model, name, value)
        return model.to(self.device)
