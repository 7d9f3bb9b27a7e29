"""One score for each candidate, from the features and the networks' scores."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from nightfill.models.ranking.inputs import Examples, Inputs
from nightfill.models.ranking.scorer import IMPOSSIBLE, Scorer, listwise_loss

NETWORK_COLUMNS = 2  # a network's log-probability, and whether the item is outside its vocabulary
SCORED_AT_ONCE = 32


class Blend(nn.Module):
    """Adds the named networks' scores to the scorer's score. With no scorer, they rank alone."""

    # How hard a fit is held to the weights before it. A week is few examples, and a tenth too much weight
    # on a network costs more than that network gains.
    RIDGE, NETWORK_RIDGE = 1.0, (200.0, 20.0)

    def __init__(self, networks: Sequence[str], scorer: Scorer | None, network_weight: float = 0.0) -> None:
        """`network_weight` is each network's weight before any fit."""
        super().__init__()
        self.networks, self.scorer = tuple(networks), scorer
        each = [network_weight, 0.0] if scorer else [1.0, -30.0]
        start = [float(scorer is not None)] + each * len(networks)
        self.weights = nn.Parameter(torch.tensor(start, device=scorer.direct.device if scorer else None))

    def forward(self, inputs: Inputs) -> Tensor:
        """Log-probabilities over each gap's candidates."""
        return (self._components(inputs) @ self.weights).masked_fill(~inputs.real, IMPOSSIBLE).log_softmax(1)

    @torch.no_grad()
    def _components(self, inputs: Inputs) -> Tensor:
        scored = inputs.real * 0.0
        if self.scorer:
            scored = torch.cat([self.scorer(part.float()) for part in inputs.features.split(SCORED_AT_ONCE)])
        return torch.cat([scored[..., None], inputs.network_scores], 2)

    def fit(self, examples: Examples) -> None:
        """Set the weight of each component, from examples that none of them was trained on."""
        if self.scorer and examples.hits.any():
            components, start = self._components(examples.inputs), self.weights.detach().clone()
            ridge = start.new_tensor([self.RIDGE, *self.NETWORK_RIDGE * len(self.networks)])
            real, hits = examples.inputs.real, examples.hits

            def objective() -> Tensor:
                penalty = ridge @ (self.weights - start).square() / real.any(1).sum()
                return listwise_loss(components @ self.weights, real, hits) + penalty

            minimise([self.weights], objective)


def minimise(parameters: Iterable[Tensor], objective: Callable[[], Tensor]) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=40, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = objective()
        loss.backward()
        return loss.detach()

    optimizer.step(evaluate)
