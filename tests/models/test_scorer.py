import pytest
import torch

from nightfill.models.ranking.scorer import _highest


@pytest.mark.parametrize("gaps", [0, 3])
@pytest.mark.parametrize("candidates", [1, 7, 100, 384])
def test_the_highest_feature_is_the_plain_maximum(gaps, candidates):
    features = torch.randn(gaps, candidates, 57, generator=torch.Generator().manual_seed(0))
    assert torch.equal(_highest(features), features.amax(1))
