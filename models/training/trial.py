"""A blend, fitted with all its parts and again without each, so that each part has to earn its place."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import torch

from nightfill.models.data.arrays import Bools
from nightfill.models.evaluation.metrics import K, Scores
from nightfill.models.features import columns as c
from nightfill.models.networks.progress import Progress
from nightfill.models.ranking.blend import Blend
from nightfill.models.ranking.inputs import Examples
from nightfill.models.ranking.recipe import Recipe
from nightfill.models.ranking.sample import Sample
from nightfill.models.ranking.scorer import Scorer, listwise_loss

SCORER_RATE, REFIT_RATE = 0.015, 0.004
GUIDE_GAPS = 4000


class Trial:
    """Each blend is refitted from the same scorer, for one epoch over the same examples in the same order.

    That scorer is last week's, or else one that is first trained here.
    """

    def __init__(
        self, start: Blend, examples: Sequence[Examples], recipe: Recipe, progress: Progress, name: str
    ) -> None:
        """`name` labels the curves."""
        assert start.scorer
        self.seed, self.name, self.scorer = recipe.seed, f"{name} scorer", start.scorer
        self.progress, quietly = progress, Progress(progress.track)
        is_warm = self.scorer.standard.scale.any()
        self.guide = self.scorer if is_warm else self._rough_scorer(examples, quietly)
        self.sample = Sample.joined([self._thinned(part) for part in examples])
        if not is_warm:
            self.scorer = self._fitted(self.sample, recipe.blend_epochs - 1, SCORER_RATE, progress)
        self.whole = self._refitted(start, self.sample, progress)
        self.without = {
            part: self._refitted(start.without([part]), self.sample, quietly) for part in start.parts
        }
        self.held_out: list[Sample] = []
        self.scores: dict[Blend, list[Scores]] = defaultdict(list)

    def judge(self, examples: Examples, score: Callable[[Bools], Scores]) -> None:
        """Rank later examples with every blend. `score` is told which places of the lists were right."""
        self.held_out.append(self._thinned(examples))
        for blend in (self.whole, *self.without.values()):
            slots = blend(examples.inputs).topk(K).indices
            self.scores[blend].append(score(examples.hits.gather(1, slots).cpu().numpy()))

    def gains(self) -> dict[str, Scores]:
        """What each part added to the examples that were judged."""
        whole = Scores.joined(self.scores[self.whole])
        return {part: whole - Scores.joined(self.scores[blend]) for part, blend in self.without.items()}

    def kept(self, train_on: bool) -> Blend:
        """The blend without the parts that added nothing. It may `train_on` through the judged examples.

        A week's NDCG alone would drop a useful part by chance, so the steadier loss has to agree.
        """
        held_out = Sample.joined(self.held_out)
        loss = _loss(self.whole, held_out)
        idle = [
            part
            for part, gain in self.gains().items()
            if gain.ndcg.sum() <= 0 and _loss(self.without[part], held_out) <= loss
        ]
        if not train_on and len(idle) < 2:
            return self.without[idle[0]] if idle else self.whole
        sample = Sample.joined([self.sample, held_out]) if train_on else self.sample
        return self._refitted(self.whole.without(idle), sample, self.progress)

    def _rough_scorer(self, examples: Sequence[Examples], progress: Progress) -> Scorer:
        """Good enough to tell the hard negatives from the easy ones."""
        step = 1 + sum(len(part.hits) for part in examples) // GUIDE_GAPS
        sample = Sample.joined([Sample.of(part.where(slice(None, None, step))) for part in examples])
        return self._fitted(sample, 1, SCORER_RATE, progress)

    def _thinned(self, examples: Examples) -> Sample:
        return Sample.of(examples, self.guide.scores(examples.inputs.features))

    def _refitted(self, blend: Blend, sample: Sample, progress: Progress) -> Blend:
        unread = [columns for part, columns in c.PARTS.items() if part not in blend.parts]
        return Blend(blend.parts, self._fitted(sample, 1, REFIT_RATE, progress, unread))

    def _fitted(
        self, sample: Sample, epochs: int, rate: float, progress: Progress, unread: Sequence[slice] = ()
    ) -> Scorer:
        return self.scorer.fitted(sample, epochs, rate, self.seed, progress, self.name, unread)


@torch.no_grad()
def _loss(blend: Blend, sample: Sample) -> float:
    """NaN for no examples, so that no part is dropped on no evidence."""
    assert blend.scorer
    scores = blend.scorer(sample.features.float(), sample.summary)
    return float(listwise_loss(scores, sample.log_counts, sample.gains))
