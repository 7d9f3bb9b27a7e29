"""Where the networks run."""

import numpy as np
import pyarrow as pa
import torch

from nightfill.models.data.catalog import Catalog
from nightfill.models.data.interactions import HISTORY_COLUMNS, Interactions
from nightfill.models.networks.progress import Progress
from nightfill.models.networks.trainer import train
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import Recipe


def choose_device(name: str) -> torch.device:
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)


def check_device(device: torch.device) -> str:
    """Takes a real training step there, and names the device. A ValueError gives the cause and the fix."""
    if device.type == "cuda" and (problem := cuda_problem(device.index or 0)):
        raise ValueError(f"{problem}, or set compute.device to cpu.")
    ids, flags = ["a", "b", "c"], dict.fromkeys(("available", "suggestible", "in_catalog"), [True] * 3)
    catalog = Catalog.from_table(pa.table({"item_id": ids, "title": ids, "category": ids} | flags))
    numbers = np.arange(3, dtype=np.int32)
    rows = [["shopper"] * 3, ids, ["purchase"] * 3, numbers, numbers]
    data, progress = Interactions.from_history(pa.table(rows, HISTORY_COLUMNS), catalog), Progress()
    try:
        model = Model(Recipe(), []).to(device)
        model.extend_vocabulary(data)
        train(model.sasrec, data, 1, 0, progress)
        if progress.curves[0].loss is None:
            raise RuntimeError("the loss is not finite")
    except RuntimeError as error:
        raise ValueError(
            f"A training step fails on {device} ({str(error).splitlines()[0]}). "
            "Install the PyTorch build for that device and its driver, or change compute.device."
        ) from error
    return torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)


def cuda_problem(index: int = 0) -> str | None:
    """Why PyTorch cannot use that GPU, and the fix."""
    if not torch.version.cuda:
        return f"PyTorch {torch.__version__} is a CPU build. Install its CUDA build"
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if "too old" in str(error) or "insufficient" in str(error):
            return f"The NVIDIA driver is too old for CUDA {torch.version.cuda}. Update it"
        return f"No NVIDIA driver or GPU answers ({str(error).split('.')[0]}). Install the driver"
    if index >= torch.cuda.device_count():
        return f"There is no GPU number {index}. Choose one below {torch.cuda.device_count()}"
    return None
