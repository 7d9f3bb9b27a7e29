"""The fit of the few weights that need no batches."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


def minimise(parameters: Iterable[Tensor], objective: Callable[[], Tensor], steps: int = 40) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=steps, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = objective()
        loss.backward()
        return loss.detach()

    optimizer.step(evaluate)
