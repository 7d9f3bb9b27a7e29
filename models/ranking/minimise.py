"""The fit of the few weights that need no batches."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

MAX_STEPS = 40


def minimise(parameters: Iterable[Tensor], objective: Callable[[], Tensor]) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=MAX_STEPS, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = objective()
        loss.backward()
        return loss.detach()

    optimizer.step(evaluate)
