"""A transformer over left-padded sequences."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.networks.recipe import NetworkRecipe


class Dropout(nn.Dropout):
    """On a CPU, drawing uniform numbers is three times as fast as PyTorch's own draw."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.is_cpu:
            return x * torch.rand_like(x).ge_(self.p).div_(1 - self.p)
        return super().forward(x)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16:  # there, the fused kernel is several times as slow
        return bias.add(query @ key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1) @ value
    return F.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))


class Block(nn.Module):
    def __init__(self, recipe: NetworkRecipe) -> None:
        super().__init__()
        width, inner = recipe.width, recipe.width * recipe.expansion
        self.heads, self.post_norm = recipe.heads, recipe.post_norm
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        # Attention starts out copying its context, so a mask resembles its neighbours from the first step.
        self.project.weight.data[2 * width :] = torch.eye(width)
        self.mix.weight.data = torch.eye(width) / recipe.layers
        self.feed_forward = nn.Sequential(nn.Linear(width, inner), nn.ReLU(True), nn.Linear(inner, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(recipe.dropout)

    def forward(self, x: Tensor, bias: Tensor, cells: Tensor | None) -> Tensor:
        """With `cells`, only those leave the block, as one flat list."""
        projected = self.project(x if self.post_norm else self.first_norm(x))
        query, key, value = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = attend(query, key, value, bias).transpose(1, 2).flatten(2)  # [batch, length, width]
        if cells is not None:
            x, attended = (whole.flatten(0, 1).index_select(0, cells) for whole in (x, attended))
        x = x + self.dropout(self.mix(attended))
        if self.post_norm:
            x = self.first_norm(x)
            return cast(Tensor, self.second_norm(x + self.dropout(self.feed_forward(x))))
        return torch.add(x, self.dropout(self.feed_forward(self.second_norm(x))))


class Encoder(nn.Module):
    slopes: Tensor

    def __init__(self, recipe: NetworkRecipe, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        slopes = -recipe.locality / 8 ** torch.arange(recipe.heads)  # as in ALiBi
        self.register_buffer("slopes", slopes[:, None, None], persistent=False)
        self.positions = nn.Parameter(0.02 * torch.randn(recipe.length, recipe.width))  # from the end
        self.entry = nn.Sequential(nn.LayerNorm(recipe.width), Dropout(recipe.dropout))
        self.blocks = nn.ModuleList(Block(recipe) for _ in range(recipe.layers))
        self.exit = nn.Identity() if recipe.post_norm else nn.LayerNorm(recipe.width)

    def forward(self, x: Tensor, real: Tensor, aside: Tensor, cells: Tensor) -> Tensor:
        """The outputs of those cells. A token set `aside` takes up no position, and no other sees it."""
        steps = (~aside).cumsum(1)
        from_end = (steps[:, -1:] - steps).clamp(max=len(self.positions) - 1)
        place = steps + 0.5 * aside
        ahead = place[:, None, None, :] - place[:, None, :, None]  # [batch, 1, query, key]
        visible = (real & ~aside)[:, None, None, :]
        visible = visible & (ahead <= 0) if self.causal else visible
        # Padding attends to itself too, since a row that sees nothing has no softmax.
        visible = visible | torch.eye(x.shape[1], dtype=torch.bool, device=x.device)
        bias = (self.slopes * ahead.abs()).where(visible, -torch.inf)  # [batch, heads, query, key]
        x = self.entry(x + F.embedding(from_end, self.positions))
        for block in self.blocks:
            x = block(x, bias, cells if block is self.blocks[-1] else None)
        return cast(Tensor, self.exit(x))
