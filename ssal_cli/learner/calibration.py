"""The factor on the scores with which their softmax is the chance of being right."""

import math

import torch
from torch import Tensor

from ssal_cli.geometry.kmeans import Groups

BASE, PER_CLASSES, PER_MARGIN, PER_DOMINANCE = 1.12, 0.195, -0.45, 1.0
"""The terms of the usual factor's logarithm, fitted on validation splits of the panel's data sets."""
SPREAD, OPTIMISM = 0.18, 1.1
"""How much that logarithm varies between pools, and by what labels that are left out overstate the factor."""
TOLERANCE = 0.35
"""Labels count as evidence only if their mean margin's logarithm is about this near the pool's."""
VARIANCE = 0.16
"""Of one answer being right. The evidence is how well the chances add up to the right answers."""
STEPS, MOST_LEFT_OUT, LEAST_MARGIN = 21, 1000, 0.05


def calibrated_scale(
    pool: Tensor, known: Tensor, labelled: Tensor, mixed: float, left_out: Tensor, targets: Tensor
) -> Tensor:
    """Weigh the usual factor against the evidence of the labels.

    `pool` are the scores of a sample, `known` how much each counts, and `labelled` which have a label.
    `mixed` is the mixture's part in them. `left_out` are the scores of labels from the other labels alone.
    """
    classes, shares = pool.shape[1], known / known.sum().clamp(min=1e-6)
    if classes < 2:
        return pool.new_ones(())
    margins = _margins(pool)
    margin = (margins @ shares).clamp(min=LEAST_MARGIN)
    dominance = Groups(pool.argmax(1), classes).sums(shares[:, None]).max() ** 2
    usual = BASE + PER_CLASSES * (1 - mixed) * math.log(classes) + PER_MARGIN * margin.log()
    usual += PER_DOMINANCE * dominance
    if not len(targets):
        return usual.exp()

    some = slice(None, None, len(targets) // MOST_LEFT_OUT + 1)
    left_out, right = left_out[some], left_out[some].argmax(1) == targets[some]
    offsets = torch.linspace(-0.8, 0.8, STEPS, device=pool.device)
    evidence = torch.empty_like(offsets)
    for step, offset in enumerate(offsets):
        chance = (OPTIMISM * (usual + offset).exp() * left_out).softmax(1).amax(1)
        evidence[step] = -((chance.sum() - right.sum()) ** 2) / (2 * VARIANCE * len(right))
    # Labels that were picked for being hard, or confirmed for being easy, misrepresent the pool.
    rest, own = known * ~labelled, _margins(left_out).mean()
    bias = ((own + LEAST_MARGIN) / ((margins @ rest + own) / (rest.sum() + 1) + LEAST_MARGIN)).log()
    evidence = evidence * (-((bias / TOLERANCE) ** 2)).exp() - (offsets / SPREAD) ** 2 / 2
    return (usual + evidence.softmax(0) @ offsets).exp()


def _margins(scores: Tensor) -> Tensor:
    first, second = scores.topk(2).values.T
    return first - second
