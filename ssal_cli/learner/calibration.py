"""The factor on the scores with which their softmax is the chance of being right."""

import math

import torch
from torch import Tensor

PRIOR = (1.14, 0.17, -0.5)
"""The usual factor's logarithm is linear in 1, in how many classes the ridge alone has to tell apart, and in
the logarithm of the pool's mean margin. These were fitted on validation splits of the panel."""
SPREAD, OPTIMISM = 0.15, 1.15
"""How much that logarithm varies between pools, and by what labels that are left out overstate the factor."""
STEPS, MOST_LEFT_OUT, MISTAKEN = 25, 1000, 0.01


def calibrated_scale(pool: Tensor, known: Tensor, mixed: float, left_out: Tensor, targets: Tensor) -> Tensor:
    """Weigh the usual factor against the evidence of the labels.

    `pool` are the scores of a sample, `known` how much each counts, and `mixed` the mixture's part in them.
    `left_out` are the scores of labelled images from the other labels alone.
    """
    classes = pool.shape[1]
    if classes < 2:
        return pool.new_ones(())
    first, second = pool.topk(2).values.T
    margin = ((first - second) @ known / known.sum().clamp(min=1e-6)).clamp(min=0.05)
    usual = PRIOR[0] + PRIOR[1] * (1 - mixed) * math.log(classes) + PRIOR[2] * margin.log()
    offsets = torch.linspace(-1.2, 1.2, STEPS, device=pool.device)
    some = slice(None, None, len(targets) // MOST_LEFT_OUT + 1)
    left_out, right = left_out[some], left_out[some].argmax(1) == targets[some]
    evidence = -((offsets / SPREAD) ** 2) / 2
    for step, offset in enumerate(offsets):
        chance = (OPTIMISM * (usual + offset).exp() * left_out).softmax(1).amax(1)
        evidence[step] += (MISTAKEN + torch.where(right, chance, 1 - chance)).log().sum()
    return (usual + evidence.softmax(0) @ offsets).exp()
