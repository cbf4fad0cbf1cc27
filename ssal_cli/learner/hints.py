"""What class names say about a few images, and how far the answers bear them out."""

from typing import NamedTuple

import torch
from torch import Tensor

from ssal_cli.learner.ridge import Ridge, linear_weights

SOFTNESS, BALANCE, NOISE = 1.0, 0.5, 0.3
TRUSTS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)


class Hints(NamedTuple):
    rows: Tensor
    """Into the pool."""
    logits: Tensor
    """A text-image encoder's scaled cosines between those images and the class names."""


def named_weights(embeddings: Tensor, hints: Hints, none_of_these: int | None) -> Tensor:
    """A linear map from the pool's embeddings to the encoder's chances, less each class's mean chance."""
    named = torch.arange(hints.logits.shape[1]) != (-1 if none_of_these is None else none_of_these)
    weights = embeddings.new_zeros(len(named), embeddings.shape[1])
    chances = _evened(hints.logits.to(embeddings)[:, named] / SOFTNESS)
    weights[named] = linear_weights(embeddings[hints.rows], chances - chances.mean(0), NOISE)
    return weights


def _evened(logits: Tensor) -> Tensor:
    # Some names suit every image a little. Most of that lead is taken away.
    lead = logits.new_zeros(logits.shape[1])
    for _ in range(20):
        sizes = (logits - lead).softmax(1).mean(0) * len(lead)
        lead = lead + 0.5 * (BALANCE * sizes.clamp(min=1e-6).log() - (1 - BALANCE) * lead * 0.3)
    return (logits - lead).softmax(1)


def trust(ridge: Ridge, named: Tensor, answers: Tensor) -> Tensor:
    """The factor for the `named` scores of the labelled points that best explains their `answers`."""
    factors = named.new_tensor(TRUSTS)
    unexplained = ridge.residuals(answers), ridge.residuals(named)
    misfit = (
        (answers * unexplained[0]).sum()
        - 2 * factors * (answers * unexplained[1]).sum()
        + factors**2 * (named * unexplained[1]).sum()
    )
    evidence = -misfit.clamp(min=1e-9).log() * len(answers) * min(answers.shape[1] - 1, 4) / 2
    return evidence.softmax(0) @ factors
