"""RecTools' side of benchmarks.sasrec. It runs in an environment of its own, and imports nothing of ours.

It answers each line of its input with a line of JSON: `train` for one more epoch, `score` for every list.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel

given, settings = np.load(sys.argv[1]), json.loads(sys.argv[2])
precision = settings.pop("precision")


def trainer() -> Trainer:
    """RecTools' own, but for the precision."""
    quiet = dict.fromkeys(["enable_progress_bar", "enable_model_summary", "enable_checkpointing"], False)
    return Trainer(devices=1, logger=False, precision=precision, **quiet)


in_order = pd.to_datetime(np.arange(len(given["user"])), unit="s")
rows = {"user_id": given["user"], "item_id": given["item"], "weight": 1, "datetime": in_order}
dataset, model = Dataset.construct(pd.DataFrame(rows)), SASRecModel(**settings, get_trainer_func=trainer)
torch.manual_seed(0)


def lists(users: np.ndarray) -> list[list[int]]:
    found = model.recommend(users, dataset, 10, not given["repeats"], on_unsupported_targets="ignore")
    ranked = np.full((len(users), 10), -1)
    ranked[np.searchsorted(users, found["user_id"].to_numpy(int)), found["rank"] - 1] = found["item_id"]
    return ranked.tolist()


for order in sys.stdin:
    started = time.perf_counter()
    if order.strip() == "score":
        model.recommend(
            np.unique(given["user"]), dataset, 10, not given["repeats"], on_unsupported_targets="ignore"
        )
    elif model.is_fitted:  # fit_partial would prepare the data again for each epoch
        model.fit_trainer.fit_loop.max_epochs += 1
        model.fit_trainer.fit(model.lightning_model.train(), model.data_preparator.get_dataloader_train())
    else:
        model.fit_partial(dataset, 1, 1)
    seconds = time.perf_counter() - started
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9
    print(json.dumps([seconds, peak, lists(given["asked"])]), flush=True)
