"""A blend, fitted with all its parts and again without each, so that each part has to earn its place."""

from collections.abc import Mapping, Sequence

import torch

from nightfill.models.evaluation.metrics import Scores
from nightfill.models.features import columns as c
from nightfill.models.networks.progress import Progress
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.ranking.sample import Sample
from nightfill.models.ranking.scorer import Scorer, listwise_loss

SCORER_RATE = 0.015
GUIDE_GAPS = 4000
WHOLE = "candidate"


class Trial:
    """Every fit starts from the same scorer and reads the same examples in the same order."""

    def __init__(
        self,
        start: Blend,
        examples: Sequence[Examples],
        recipe: Recipe,
        effort: float,
        progress: Progress,
        name: str,
    ) -> None:
        """`effort` scales the epochs and the rate, and `name` labels the curves."""
        assert start.scorer
        self.scorer, self.recipe, self.rate, self.name = start.scorer, recipe, SCORER_RATE * effort, name
        self.epochs = max(1, round(effort * recipe.blend_epochs))
        self.progress, self.quietly = progress, Progress(progress.track)
        self.guide = self._guide(examples)
        self.sample = Sample.joined(self._thinned(examples))
        self.whole = self._fit(start, self.sample, progress)
        self.ablated = {
            f"without_{part}": self._fit(start.without([part]), self.sample, self.quietly)
            for part in start.parts
        }

    @property
    def blends(self) -> dict[str, Blend]:
        return {WHOLE: self.whole, **self.ablated}

    def gains(self, scores: Mapping[str, Scores]) -> dict[str, Scores]:
        """What each part adds, from the scores of the `blends` on the same queries."""
        return {part: scores[WHOLE] - scores[f"without_{part}"] for part in self.whole.parts}

    def kept(self, scores: Mapping[str, Scores], judged: Sequence[Examples], train_on: bool) -> Blend:
        """The blend without the parts that added nothing. `judged` are the examples behind the `scores`.

        A week's NDCG alone would drop a useful part by chance, so the steadier loss has to agree.
        """
        held_out = Sample.joined(self._thinned(judged))
        losses = {label: _loss(blend, held_out) for label, blend in self.blends.items()}
        idle = [
            part
            for part, gain in self.gains(scores).items()
            if gain.ndcg.sum() <= 0 and losses[f"without_{part}"] <= losses[WHOLE]
        ]
        if not train_on and len(idle) < 2:
            return self.ablated[f"without_{idle[0]}"] if idle else self.whole
        sample = Sample.joined([self.sample, held_out]) if train_on else self.sample
        return self._fit(self.whole.without(idle), sample, self.progress)

    def _guide(self, examples: Sequence[Examples]) -> Scorer:
        """A rough scorer, which tells the hard negatives from the easy ones."""
        if self.scorer.standard.scale.any():
            return self.scorer
        step = 1 + sum(len(part.hits) for part in examples) // GUIDE_GAPS
        sample = Sample.joined([Sample.of(part.where(slice(None, None, step))) for part in examples])
        return self.scorer.fitted(sample, 1, self.rate, self.recipe.seed, self.quietly, f"{self.name} scorer")

    def _thinned(self, examples: Sequence[Examples]) -> list[Sample]:
        return [Sample.of(part, self.guide.scores(part.inputs.features)) for part in examples]

    def _fit(self, blend: Blend, sample: Sample, progress: Progress) -> Blend:
        unread = [columns for part, columns in c.PARTS.items() if part not in blend.parts]
        settings = self.epochs, self.rate, self.recipe.seed
        return Blend(
            blend.parts, self.scorer.fitted(sample, *settings, progress, f"{self.name} scorer", unread)
        )


@torch.no_grad()
def _loss(blend: Blend, sample: Sample) -> float:
    """NaN for no examples, so that no part is dropped on no evidence."""
    assert blend.scorer
    scores = blend.scorer(sample.features.float(), sample.summary)
    return float(listwise_loss(scores, sample.log_counts, sample.gains))
