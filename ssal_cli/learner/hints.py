"""What class names say about a few images, and how far the answers bear them out."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ssal_cli.learner.ridge import Ridge, linear_weights

EVENING_STEPS, EVENING_RATE, EVENING_LEAK = 20, 0.25, 0.075
FACTORS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)
SKILLS = (0.3, 0.6, 0.85)
"""How much of the way from guessing to the truth useful names may go."""
RIVALS = 4
"""An answer tells about as much as this many independent numbers, however many classes there are."""


class Hints(NamedTuple):
    rows: Tensor
    """Into the pool."""
    logits: Tensor
    """A text-image encoder's scaled cosines between those images and the class names."""


def named_weights(embeddings: Tensor, hints: Hints, none_of_these: int | None) -> Tensor:
    """A linear map from the pool's embeddings to the encoder's chances, less each class's mean chance."""
    columns = torch.arange(hints.logits.shape[1], device=embeddings.device)
    named = columns if none_of_these is None else columns[columns != none_of_these]
    points, chances = embeddings[hints.rows], _evened(hints.logits.to(embeddings)[:, named])
    weights = linear_weights(points, chances - chances.mean(0))
    # A linear map gives only a part of each chance, the smaller the more classes there are.
    weights = weights * chances.amax(1).mean() / (points @ weights.T).amax(1).mean().clamp(min=0.05)
    return weights.new_zeros(len(columns), weights.shape[1]).index_copy_(0, named, weights)


def trust(ridge: Ridge, named: Tensor, answers: Tensor) -> float:
    """The factor on the `named` scores of the labelled points that their one-hot `answers` support."""
    if not len(answers):
        return 1.0
    factors = named.new_tensor(FACTORS)
    of_answers, of_names = ridge.residuals(answers), ridge.residuals(named)
    misfits = torch.stack(
        [((answers - each * named) * (of_answers - each * of_names)).sum() for each in factors]
    )
    evidence = -misfits.clamp(min=1e-9).log() * len(answers) * min(answers.shape[1] - 1, RIVALS) / 2
    # Names keep all their weight as long as they are as likely useful as not.
    return float(evidence.softmax(0) @ factors * (2 * _chance_of_skill(named, answers)).clamp(max=1))


def _chance_of_skill(named: Tensor, answers: Tensor) -> Tensor:
    """That the names beat guessing, from even odds and how often they gave the answer."""
    skills = answers.new_tensor([0.0, *SKILLS])
    accuracies = skills + (1 - skills) / max(answers.shape[1], 2)
    right = answers.gather(1, named.argmax(1, keepdim=True)).sum()
    evidence = right * accuracies.log() + (len(answers) - right) * (1 - accuracies).log()
    return torch.sigmoid(evidence[1:].logsumexp(0) - math.log(len(SKILLS)) - evidence[0])


def _evened(logits: Tensor) -> Tensor:
    """The chances, without most of the lead of names that suit every image a little."""
    lead = torch.zeros_like(logits[0])
    for _ in range(EVENING_STEPS):
        sizes = (logits - lead).softmax(1).mean(0) * len(lead)
        lead = lead + EVENING_RATE * sizes.clamp(min=1e-6).log() - EVENING_LEAK * lead
    return (logits - lead).softmax(1)
