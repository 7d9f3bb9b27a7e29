"""One score for each candidate, from its counts and the learned parts' scores."""

from collections.abc import Sequence

from torch import Tensor, nn

from nightfill.models.features import columns as c
from nightfill.models.ranking.inputs import Inputs
from nightfill.models.ranking.sample import IMPOSSIBLE
from nightfill.models.ranking.scorer import Scorer

UNKNOWN_PENALTY = 30.0


class Blend(nn.Module):
    """A scorer, and the parts that it reads. With no scorer, its one part is a network that ranks alone."""

    def __init__(self, parts: Sequence[str], scorer: Scorer | None) -> None:
        super().__init__()
        self.parts, self.scorer = tuple(parts), scorer

    def without(self, parts: Sequence[str]) -> "Blend":
        return Blend([part for part in self.parts if part not in parts], self.scorer)

    def forward(self, inputs: Inputs) -> Tensor:
        """Log-probabilities over each gap's candidates."""
        if self.scorer:
            scores = self.scorer.scores(inputs.features)
        else:
            log_shares, unknown = inputs.features[..., c.PARTS[self.parts[0]]].float().unbind(2)
            scores = log_shares - UNKNOWN_PENALTY * unknown
        return scores.masked_fill(~inputs.real, IMPOSSIBLE).log_softmax(1)
