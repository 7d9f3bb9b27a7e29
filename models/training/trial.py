"""A blend, fitted with all its parts and again without each, so that each part has to earn its place."""

from collections.abc import Mapping, Sequence

from nightfill.models.evaluation.metrics import Scores
from nightfill.models.features import columns as c
from nightfill.models.networks.progress import Progress
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.ranking.sample import Sample
from nightfill.models.ranking.scorer import Scorer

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
        """`name` labels the curves."""
        assert start.scorer
        self.scorer, self.recipe, self.rate, self.name = start.scorer, recipe, SCORER_RATE * effort, name
        self.progress, self.quietly = progress, Progress(progress.track)
        self.guide = self._guide(examples)
        self.sample = Sample.joined(self._thinned(examples))
        self.whole = self._fit(start, self.sample, progress)
        self.ablated = {
            f"without_{part}": self._fit(start.without([part]), self.sample, self.quietly)
            for part in start.parts
        }

    def gains(self, scores: Mapping[str, Scores]) -> dict[str, Scores]:
        """What each part adds, from the scores of the WHOLE blend and the `ablated` on the same queries."""
        return {part: scores[WHOLE] - scores[f"without_{part}"] for part in self.whole.parts}

    def kept(self, scores: Mapping[str, Scores], later: Sequence[Examples] = ()) -> Blend:
        """The blend without the parts that added nothing, fitted on the `later` examples too."""
        idle = [part for part, gain in self.gains(scores).items() if len(gain) and gain.ndcg.sum() <= 0]
        if not later and len(idle) < 2:
            return self.ablated[f"without_{idle[0]}"] if idle else self.whole
        return self._fit(
            self.whole.without(idle), Sample.joined([self.sample, *self._thinned(later)]), self.progress
        )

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
        settings = self.recipe.blend_epochs, self.rate, self.recipe.seed
        return Blend(
            blend.parts, self.scorer.fitted(sample, *settings, progress, f"{self.name} scorer", unread)
        )
