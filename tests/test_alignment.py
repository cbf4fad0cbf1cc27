import pytest
import torch

from ssal_cli.parts.alignment import Alignment, evenness


@pytest.mark.parametrize(
    ("shares", "expected"), [([0.25] * 4, 1), ([0.6, 0.4], 0.5), ([0.7, 0.1, 0.1, 0.1], 0)]
)
def test_evenness_falls_as_one_class_leads(shares, expected):
    assert evenness(torch.tensor(shares)) == pytest.approx(expected, abs=1e-6)


def test_adaptive_alignment_leaves_a_dominant_class_its_images():
    guesses = torch.tensor([[0.7, 0.3]] * 3 + [[0.95, 0.05]] * 6 + [[0.1, 0.9]])
    assert Alignment(2)(guesses, 0.9).argmax(1).sum() == 4
    torch.testing.assert_close(Alignment(2, adaptive=True)(guesses, 0.9), guesses)
