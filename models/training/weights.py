"""Weights as safetensors. They load by feature name, so a bundle outlives a change of the features."""

import re
from collections.abc import Mapping, Sequence

import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional as F

from nightfill.models.training import format1

# The last axis of these ends in one or more runs of the features.
BY_FEATURE = re.compile(r"scorer\.(standard|direct|first\.weight|context\.weight)|calibration")


def dump_weights(tensors: Mapping[str, Tensor]) -> bytes:
    return save({key: tensor.cpu().contiguous() for key, tensor in tensors.items()})


def load_weights(content: bytes, stored: Sequence[str], wanted: Sequence[str]) -> dict[str, Tensor]:
    """On the CPU, with the `wanted` features in place of the `stored` ones. A new one gets no weight."""
    columns = [stored.index(name) if name in stored else len(stored) for name in wanted]
    tensors = {}
    for key, tensor in load(content).items():
        for old, new in format1.KEYS.items():
            key = key.replace(old, new)
        if BY_FEATURE.search(key):
            others = tensor.shape[-1] % len(stored)
            runs = F.pad(tensor[..., others:].unflatten(-1, (-1, len(stored))), (0, 1))
            tensor = torch.cat([tensor[..., :others], runs[..., columns].flatten(-2)], -1)
        tensors[key] = tensor
    return tensors
