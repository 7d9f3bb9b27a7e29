"""RecTools' transformers as a rival, at a size that one core can tune. Needs `rectools[torch]==0.19.0`."""

import copy
import logging
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule
from rectools.models.nn.transformers.ligr import LiGRLayers
from rectools.models.nn.transformers.sasrec import SASRecTransformerLayers
from torch.nn import functional as F

from benchmarks.rival_models import Rows, Scorer, rival
from nightfill.models.data.arrays import Floats, Ints

LAYERS = {"SASRec": SASRecTransformerLayers, "eSASRec": LiGRLayers}
NEGATIVES, LISTED, LEAST_WEIGHT = 256, 300, 0.02

logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="rectools|pytorch_lightning|pydantic")


class SharedNegatives(TransformerLightningModule):
    """Sampled softmax whose negatives serve a whole batch. RecTools draws them for each place, far slower."""

    def training_step(self, batch: dict[str, torch.Tensor], batch_idx: int) -> torch.Tensor:
        items, real = self.torch_model.item_model.get_all_embeddings(), batch["y"] != 0
        states = self.torch_model.encode_sessions(batch, items)[real]
        targets, weights = batch["y"][real], batch["yw"][real]
        negatives = torch.randint(1, len(items), (NEGATIVES,))
        others = (states @ items[negatives].T).masked_fill(negatives == targets[:, None], -1e4)
        losses = F.softplus(others.logsumexp(1) - (states * items[targets]).sum(1))
        return (losses * weights).sum() / weights.sum()


def trainer() -> Trainer:
    quiet = dict.fromkeys(["enable_progress_bar", "enable_model_summary", "enable_checkpointing"], False)
    return Trainer(accelerator="cpu", devices=1, logger=False, **quiet)


@dataclass
class Transformer:
    """It keeps its last model, so that a search for the number of epochs trains on."""

    last: tuple[Rows | None, tuple, int] = (None, (), 0)
    model: SASRecModel = field(init=False)
    weights: dict[str, torch.Tensor] = field(init=False)

    def __call__(
        self,
        rows: Rows,
        epochs: int,
        half_life: float,
        window: int = 10,
        layers: str = "SASRec",
        seed: int = 0,
    ) -> Scorer:
        last_rows, last_settings, done = self.last
        if rows is not last_rows or (half_life, window, layers, seed) != last_settings or done > epochs:
            torch.manual_seed(seed)
            done, self.model = 0, _model(window, layers)
        weights = rows.decayed(half_life)
        # A shopper whose every weight is next to nothing would only cost time.
        matter = np.bincount(rows.user, weights > LEAST_WEIGHT)[rows.user] > 0
        if done:
            self.model.torch_model.load_state_dict(self.weights)
        if epochs > done:
            self.model.fit_partial(
                _dataset(rows.where(matter), weights[matter]), epochs - done, epochs - done
            )
        self.last, model = (rows, (half_life, window, layers, seed), epochs), self.model
        self.weights = trained = copy.deepcopy(model.torch_model.state_dict())

        def scores(asked: Rows, users: Ints, _memory: float) -> Floats:
            model.torch_model.load_state_dict(trained)  # it may have trained on since
            theirs = asked.where(np.isin(asked.user, users))
            given = _dataset(theirs, theirs.weight)
            lists = model.recommend(users, given, LISTED, False, on_unsupported_targets="ignore")
            found = np.zeros((len(users), rows.shape[1]), np.float32)
            cells = np.searchsorted(users, lists["user_id"].to_numpy(int)), lists["item_id"].to_numpy(int)
            found[cells] = 1 / lists["rank"]
            return found

        return scores


def _model(window: int, layers: str) -> SASRecModel:
    return SASRecModel(
        n_blocks=1,
        n_heads=2,
        n_factors=64,
        session_max_len=window,
        lr=3e-3,
        transformer_layers_type=LAYERS[layers],
        lightning_module_type=SharedNegatives,
        get_trainer_func=trainer,
    )


def _dataset(rows: Rows, weights: Floats) -> Dataset:
    in_order = pd.to_datetime(np.arange(len(weights)), unit="s")
    columns = {"user_id": rows.user, "item_id": rows.item, "weight": weights, "datetime": in_order}
    return Dataset.construct(pd.DataFrame(columns))


AXES = {"epochs": ((2, 4, 6, 8, 12, 16, 24), 4), "half_life": ((3, 15, 60, 240), 60)}
TRANSFORMERS = {
    "SASRec": rival(Transformer(), **AXES),
    "Transformer": rival(Transformer(), **AXES, layers=(tuple(LAYERS), "eSASRec"), window=((10, 30, 90), 10)),
}
