import pytest
import torch
from torch.nn import functional as F

from ssal_cli.methods.parts.alignment import Steering, class_factors
from ssal_cli.methods.parts.prior import estimate_shares


def clusters(sizes, labels_each, noise=0.2):
    generator = torch.Generator().manual_seed(0)

    def around(classes):
        return F.one_hot(classes, 16) + noise * torch.randn(len(classes), 16, generator=generator)

    targets = torch.arange(len(sizes)).repeat_interleave(torch.tensor(labels_each))
    return around(torch.repeat_interleave(torch.tensor(sizes))), around(targets), targets, len(sizes)


@pytest.mark.parametrize("labels_each", [[5, 5, 5, 5], [3, 3, 3, 20]])
def test_the_prior_is_the_pools_and_not_the_labels(labels_each):
    shares = estimate_shares(*clusters([600, 250, 100, 50], labels_each))
    torch.testing.assert_close(shares, torch.tensor([0.6, 0.25, 0.1, 0.05]), atol=0.04, rtol=0)


def test_a_slight_imbalance_is_believed_only_with_many_labels():
    few, many = (estimate_shares(*clusters([350, 250, 250, 150], [each] * 4, 0.1)) for each in (1, 50))
    assert few.tolist() == [0.25] * 4 and many[0] == pytest.approx(0.35, abs=0.01)


def test_an_exactly_even_pool_has_a_finite_prior():
    assert estimate_shares(*clusters([10, 10], [1, 1], 0.01)).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("batch", [32, 512])
def test_steering_gives_the_pseudo_labels_the_priors_shares(batch):
    generator, prior, steering = torch.Generator().manual_seed(0), torch.tensor([0.7, 0.2, 0.1]), Steering(3)
    guesses = (3 * torch.randn(1200, batch, 3, generator=generator) + torch.tensor([0, 0, 2])).softmax(2)
    labels = torch.cat([steering(each, prior).argmax(1) for each in guesses][900:])
    torch.testing.assert_close(labels.bincount() / len(labels), prior, atol=0.03, rtol=0)


def test_a_whole_pool_is_aligned_to_the_prior():
    guesses = torch.randn(500, 3, generator=torch.Generator().manual_seed(0)).softmax(1)
    prior = torch.tensor([0.7, 0.2, 0.1])
    aligned = F.normalize(guesses * class_factors(guesses, 1, prior), p=1)
    torch.testing.assert_close(aligned.mean(0), prior, atol=1e-3, rtol=0)
