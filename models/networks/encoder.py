"""A pre-norm transformer over left-padded sequences."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nightfill.models.recipe import NetworkRecipe


class Block(nn.Module):
    def __init__(self, recipe: NetworkRecipe) -> None:
        super().__init__()
        width, inner = recipe.width, recipe.width * recipe.expansion
        self.heads = recipe.heads
        self.norm, self.project = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        # Attention starts out copying its context, so a mask resembles its neighbours from the first step.
        self.project.weight.data[2 * width :] = torch.eye(width)
        self.mix.weight.data = torch.eye(width) / recipe.layers
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width)
        )
        self.dropout = nn.Dropout(recipe.dropout)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        query, key, value = (
            self.project(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        attended = F.scaled_dot_product_attention(
            query, key, value, bias.to(query.dtype)
        )  # [batch, heads, length, -1]
        x = x + self.dropout(self.mix(attended.transpose(1, 2).flatten(2)))
        return torch.add(x, self.dropout(self.feed_forward(x)))


class Encoder(nn.Module):
    bias: Tensor

    def __init__(self, recipe: NetworkRecipe, causal: bool) -> None:
        super().__init__()
        ahead = torch.arange(recipe.length) - torch.arange(recipe.length)[:, None]
        bias = -recipe.locality / 8 ** torch.arange(recipe.heads)[:, None, None] * ahead.abs()  # as in ALiBi
        self.register_buffer("bias", bias.masked_fill((ahead > 0) & causal, -torch.inf), persistent=False)
        self.positions = nn.Parameter(0.02 * torch.randn(recipe.length, recipe.width))
        self.entry = nn.Sequential(nn.LayerNorm(recipe.width), nn.Dropout(recipe.dropout))
        self.blocks = nn.ModuleList(Block(recipe) for _ in range(recipe.layers))
        self.exit = nn.LayerNorm(recipe.width)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        length = x.shape[1]
        # Padding attends to itself, since a row that sees nothing has no softmax.
        visible = real[:, None, None, :] | torch.eye(length, dtype=torch.bool, device=x.device)
        bias = self.bias[:, :length, :length].where(visible, -torch.inf)  # [batch, heads, length, length]
        x = self.entry(x + self.positions[-length:])
        for block in self.blocks:
            x = block(x, bias)
        return cast(Tensor, self.exit(x))
