"""Self-training: Gaussians with one covariance, fitted to the pool's soft labels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.compute.devices import inner

AXES, SHRINKAGE, STEPS = 128, 0.3, 6
FIRST_SHARPNESS, SHARPNESS, TEMPERATURE = 15.0, 8.0, 16.0
"""Factors on the labels' scores in the first step and in the others, and the divisor of the likelihoods."""
SHARE_NOISE = 0.3
"""With one label a class, the estimated shares of an even pool have about this relative variance."""
BALANCING_STEPS, LEAK = 3, 0.03


class Mixture:
    """For a sample of the pool's embeddings, which it reduces to their main axes."""

    def __init__(self, sample: Tensor) -> None:
        axes = torch.linalg.eigh(inner(sample.T, sample.T).cpu())[1]
        self._axes = axes[:, -AXES:].to(sample.device)
        self._points = sample @ self._axes

    def fit(self, scores: Tensor, known: Tensor, labelled: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias of a term to add to `scores`, which the labels give the sample's first images.

        Each counts as much as it is `known` not to be novel. `labelled` are embeddings, with their `targets`.
        """
        classes = scores.shape[1]
        points = torch.cat([self._points[: len(scores)], labelled @ self._axes])
        answers = F.one_hot(targets, classes).to(scores)
        counts = answers.sum(0)
        weights = torch.cat([known, known.new_ones(len(targets))])[:, None]
        across = (points * weights).T.contiguous()
        total = inner(across, points.T) / weights.sum()
        identity = torch.eye(len(total), device=total.device)
        chances = (FIRST_SHARPNESS * scores).softmax(1)
        even = _evenness(known @ chances + counts, len(targets))
        balance = scores.new_zeros(classes)
        for _ in range(STEPS):
            members = torch.cat([chances, answers])
            sizes = weights[:, 0] @ members + 1e-3
            means = inner(members.T, across) / sizes[:, None]
            within = total - (means.T * sizes / weights.sum()) @ means
            within = within.lerp((within.trace() / len(within)).clamp(min=1e-4) * identity, SHRINKAGE)
            weight = torch.linalg.solve(within, means.T).T / TEMPERATURE
            # The scores already reflect the labels' shares, so the prior is only what the pool's add.
            bias = (1 - even) * (sizes / counts.clamp(min=1)).log() - (weight * means).sum(1) / 2
            logits = inner(points[: len(scores)], weight, bias).add_(scores, alpha=SHARPNESS)
            chances = logits.add_(even * balance).softmax(1)
            # As far as the pool may be even, a bias moves the classes towards equal sizes.
            for _ in range(BALANCING_STEPS):
                found = known @ chances + counts + 1e-3
                step = -(found / found.mean()).log() * even - LEAK * balance
                balance, chances = balance + step, F.normalize(chances * (even * step).exp(), p=1)
        return weight @ self._axes.T / SHARPNESS, (bias + even * balance) / SHARPNESS


def _evenness(sizes: Tensor, labels: int) -> Tensor:
    """How much of the spread in the classes' sizes so few labels would cause in an even pool."""
    noise = SHARE_NOISE * len(sizes) / max(labels, len(sizes))
    return (noise / (sizes / sizes.mean()).var(correction=0).clamp(min=1e-6)).clamp(max=1) ** 2
