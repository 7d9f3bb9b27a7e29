"""The character-level 3D CNN. Its feature maps are [sessions, filters, frames, columns, rows]."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.cart.characters import BLANK, FRAMES, SYMBOLS, Characters
from nightfill.models.cart.recipe import CartRecipe
from nightfill.models.data.arrays import Ints, offsets

FIRST_FILTERS, FIRST_SPAN = 16, 5
STRIDES = (1, 2, 1, 2, 1, 2, 1)  # of the layers after the first; a stride of 2 doubles the filters

Shape = tuple[int, ...]


def _strided(shape: Shape, stride: int) -> Shape:
    return tuple(-(-size // stride) for size in shape)


def _span(shape: Shape) -> Shape:
    """Three each way, less the taps that could only ever meet padding."""
    return tuple(3 if size > 1 else 1 for size in shape)


def _padding(shape: Shape) -> Shape:
    return tuple(span // 2 for span in _span(shape))


class FirstConvolution(nn.Module):
    """A [5, alphabet, 5] filter over one-hot characters, which comes down to adding up looked-up weights.

    The characters are summed once for each item of a batch, and then the items for each session.
    """

    place: Tensor

    def __init__(self, texts: int, length: int, alphabet_stride: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.1 * torch.randn(SYMBOLS, FIRST_SPAN, FIRST_SPAN, FIRST_FILTERS))
        self.bias = nn.Parameter(torch.zeros(FIRST_FILTERS))
        # Where each row of the stacked texts falls in the filter at each of its heights, if it does.
        heights = torch.arange(0, (texts - 1) * SYMBOLS + 1, alphabet_stride)
        place = torch.arange(texts * SYMBOLS)[:, None] - heights
        self.register_buffer("place", place.where((place >= 0) & (place < SYMBOLS), SYMBOLS), False)
        self.shape = (*_strided((FRAMES, length), 2), len(heights))

    def forward(self, characters: Characters, shown: Ints) -> Tensor:
        # Plain indexing would add its gradients up in an order that varies from run to run.
        table = F.embedding(self.place, F.pad(self.weight.flatten(1), (0, 0, 0, 1)))
        table = table.unflatten(2, self.weight.shape[1:])  # [symbols, rows, tap, frame tap, filters]
        windows = _windows(characters, BLANK).transpose(0, 2, 1, 3)  # [items, columns, texts, tap]
        symbol = windows + SYMBOLS * np.arange(characters.shape[1])[:, None]
        items = _sums(
            table.permute(0, 2, 3, 1, 4).flatten(2).flatten(0, 1),
            (symbol * FIRST_SPAN + np.arange(FIRST_SPAN)).reshape(len(characters) * self.shape[1], -1),
            (windows != BLANK).reshape(len(characters) * self.shape[1], -1),
        )
        items = items.view(len(characters), self.shape[1], FIRST_SPAN, -1).transpose(1, 2)
        nearby = _windows(shown, -1).reshape(-1, FIRST_SPAN)  # [sessions * frames, frame tap]
        maps = _sums(items.flatten(2).flatten(0, 1), nearby * FIRST_SPAN + np.arange(FIRST_SPAN), nearby >= 0)
        return (maps.view(len(shown), *self.shape, FIRST_FILTERS) + self.bias).permute(0, 4, 1, 2, 3)


def _windows(values: Characters | Ints, padding: int) -> Ints:
    """What the first filter covers at each of its steps along the last axis."""
    edge = np.full((*values.shape[:-1], FIRST_SPAN // 2), padding, np.int32)
    padded = np.concatenate([edge, values, edge], -1)
    return np.lib.stride_tricks.sliding_window_view(padded, FIRST_SPAN, -1)[..., ::2, :]


def _sums(table: Tensor, rows: Ints, real: np.typing.NDArray[np.bool_]) -> Tensor:
    wanted, starts = (torch.as_tensor(a, device=table.device) for a in (rows[real], offsets(real.sum(1))))
    return F.embedding_bag(wanted, table, starts, mode="sum", include_last_offset=True)


class Residual(nn.Module):
    def __init__(self, filters: int, shape: Shape, stride: int) -> None:
        super().__init__()
        self.convolution = nn.Conv3d(filters, filters * stride, _span(shape), stride, _padding(shape))  # type: ignore[arg-type]
        self.shortcut = nn.Conv3d(filters, filters * stride, 1, stride) if stride > 1 else nn.Identity()
        self.norm = nn.BatchNorm3d(filters * stride)

    def forward(self, maps: Tensor) -> Tensor:
        return F.relu(self.norm(self.convolution(maps) + self.shortcut(maps)))


class CharacterCNN(nn.Module):
    def __init__(self, recipe: CartRecipe, texts: int, length: int, outputs: int) -> None:
        super().__init__()
        self.texts, self.length = texts, length
        self.first = FirstConvolution(texts, length, recipe.alphabet_stride)
        self.layers, filters, self.shape = nn.Sequential(), FIRST_FILTERS, self.first.shape
        for stride in STRIDES:
            self.layers.append(Residual(filters, self.shape, stride))
            filters, self.shape = filters * stride, _strided(self.shape, stride)
        features = filters * int(np.prod(_strided(self.shape, 2)))
        self.norm, self.dropout = nn.BatchNorm1d(features), nn.Dropout(recipe.dropout)
        self.output = nn.Linear(features, outputs)

    def forward(self, characters: Characters, shown: Ints) -> Tensor:
        """Logits [sessions, outputs]. `shown` [sessions, FRAMES] has rows of `characters`, or -1 for none."""
        maps = F.pad(self.layers(F.relu(self.first(characters, shown))), (1, 1) * 3)
        pooled = F.avg_pool3d(maps, 3, 2).flatten(1)
        logits: Tensor = self.output(self.dropout(self.norm(pooled)))
        return logits
