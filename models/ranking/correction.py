"""A small network that learns how far a plain estimate is off. Unfitted, it leaves the estimate alone."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nightfill.models.data.arrays import Floats
from nightfill.models.ranking.minimise import minimise
from nightfill.models.ranking.scorer import Standardiser

HIDDEN, RIDGE = 16, 5.0


class Correction(nn.Module):
    """From [..., features] to the logarithm of a factor."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.standard = Standardiser(features)
        self.layers = nn.Sequential(nn.Linear(features, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1))
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.layers(self.standard(features))
        return output[..., 0].clamp(max=10)

    @torch.no_grad()
    def of(self, features: Floats) -> Floats:
        return self(self.tensor(features)).cpu().numpy()  # type: ignore[no-any-return]

    def learn(self, features: Floats, misfit: Callable[[Tensor], Tensor], steps: int = 40) -> None:
        """`misfit` gives each example's loss, from the network's outputs."""
        if not len(features):
            return
        inputs = self.tensor(features)
        self.standard.fit(inputs.flatten(0, -2))
        inputs = self.standard(inputs)

        def objective() -> Tensor:
            weights = torch.cat([weight.flatten() for weight in self.parameters() if weight.ndim == 2])
            outputs = self.layers(inputs)[..., 0].clamp(max=10)
            return (misfit(outputs).sum() + RIDGE * weights.square().sum()) / len(inputs)

        minimise(self.parameters(), objective, steps)

    def tensor(self, array: Floats) -> Tensor:
        return torch.as_tensor(array.astype("f", copy=False), device=self.standard.mean.device)


def poisson_misfit(expected: Tensor, happened: Tensor) -> Tensor:
    """The log loss of whether an event happened at all, when its number is Poisson."""
    expected = expected + 1e-6
    misfit: Tensor = (1 - happened) * expected - happened * (-(-expected).expm1()).log()
    return misfit
