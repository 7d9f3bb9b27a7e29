import pytest
import torch

from nightfill.models.ranking.inputs import Examples, Inputs
from nightfill.models.ranking.sample import Sample, summarise
from nightfill.models.ranking.scorer import listwise_loss


@pytest.mark.parametrize("gaps", [0, 3])
@pytest.mark.parametrize("candidates", [1, 7, 100, 384])
def test_the_highest_feature_is_the_plain_maximum(gaps, candidates):
    features = torch.randn(gaps, candidates, 57, generator=torch.Generator().manual_seed(0))
    assert torch.equal(summarise(features)[:, 0], features.amax(1))


def test_a_thinned_sample_keeps_every_answer_and_nearly_the_whole_loss():
    torch.manual_seed(0)
    scores, real, hits = 2 * torch.randn(50, 384), torch.rand(50, 384) < 0.9, torch.rand(50, 384) < 0.01
    examples = Examples(Inputs(scores[..., None], real), hits)
    whole, thinned = Sample.of(examples), Sample.of(examples, scores)
    assert thinned.features.shape[1] < 128 and torch.equal(thinned.summary, whole.summary)
    assert thinned.gains.count_nonzero() == (hits & real).sum()
    losses = [
        listwise_loss(part.features[..., 0], part.log_counts, part.gains).item() for part in (whole, thinned)
    ]
    assert losses[1] == pytest.approx(losses[0], abs=0.01)
