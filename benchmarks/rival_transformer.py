"""RecTools' transformers as a rival, at a size that one core can tune. Needs `rectools[torch]==0.19.0`."""

import copy
import logging
import warnings
from functools import lru_cache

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
NEGATIVES, LISTED, LEAST_WEIGHT, BATCH_PLACES = 256, 300, 0.02, 1280

logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="rectools|pytorch_lightning|pydantic")


class SharedNegatives(TransformerLightningModule):
    """Sampled softmax whose negatives serve a whole batch. RecTools draws them for each place, far slower."""

    def training_step(self, batch: dict[str, torch.Tensor], batch_idx: int) -> torch.Tensor:
        items, real = self.torch_model.item_model.get_all_embeddings(), batch["y"] != 0
        states = self.torch_model.encode_sessions(batch, items)[real]
        targets, weights = batch["y"][real], batch["yw"][real]
        negatives = torch.randint(1, len(items), (NEGATIVES,), device=items.device)
        others = (states @ items[negatives].T).masked_fill(negatives == targets[:, None], -1e4)
        losses = F.softplus(others.logsumexp(1) - (states * items[targets]).sum(1))
        return (losses * weights).sum() / weights.sum()


def trainer() -> Trainer:
    quiet = dict.fromkeys(["enable_progress_bar", "enable_model_summary", "enable_checkpointing"], False)
    return Trainer(devices=1, logger=False, **quiet)


class Training:
    """It keeps the weights of every second epoch, so that a search for their number trains only once."""

    def __init__(self, rows: Rows, half_life: float, window: int, layers: str, seed: int) -> None:
        weights = rows.decayed(half_life)
        # A shopper whose every weight is next to nothing would only cost time.
        matter = np.bincount(rows.user, weights > LEAST_WEIGHT)[rows.user] > 0
        self.dataset, self.model = _dataset(rows.where(matter), weights[matter]), _model(window, layers)
        self.seed = seed
        self.kept: dict[int, dict[str, torch.Tensor]] = {}

    def after(self, epochs: int) -> SASRecModel:
        while (done := max(self.kept, default=0)) < epochs:
            if done:
                self.model.torch_model.load_state_dict(self.kept[done])
            torch.manual_seed(1000 * self.seed + done)
            self.model.fit_partial(self.dataset, 2, 2)
            self.kept[done + 2] = copy.deepcopy(self.model.torch_model.state_dict())
        self.model.torch_model.load_state_dict(self.kept[epochs])
        return self.model


training = lru_cache(8)(Training)


def transformer(
    rows: Rows, epochs: int, half_life: float, window: int = 10, layers: str = "SASRec", seed: int = 0
) -> Scorer:
    def scores(asked: Rows, users: Ints, _memory: float) -> Floats:
        model = training(rows, half_life, window, layers, seed).after(epochs)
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
        batch_size=BATCH_PLACES // window,  # or a shop of few shoppers with long histories gets too few steps
        lr=1e-2,
        transformer_layers_type=LAYERS[layers],
        lightning_module_type=SharedNegatives,
        get_trainer_func=trainer,
    )


def _dataset(rows: Rows, weights: Floats) -> Dataset:
    in_order = pd.to_datetime(np.arange(len(weights)), unit="s")
    columns = {"user_id": rows.user, "item_id": rows.item, "weight": weights, "datetime": in_order}
    return Dataset.construct(pd.DataFrame(columns))


AXES = {"epochs": ((2, 4, 6, 8, 12, 16, 24), 4), "half_life": ((15, 120), 15)}
TRANSFORMERS = {
    "SASRec": rival(transformer, **AXES),
    "Transformer": rival(transformer, **AXES, layers=(tuple(LAYERS), "eSASRec"), window=((10, 30, 90), 10)),
}
