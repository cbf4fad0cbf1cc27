"""Kernel ridge regression on the labelled images, with its leave-one-out answers."""

import torch
from torch import Tensor
from torch.linalg import cholesky, solve_triangular
from torch.nn import functional as F

from ssal_cli.compute.devices import inner
from ssal_cli.geometry.kmeans import Groups
from ssal_cli.learner.head import kernel

NOISE, JITTER = 0.03, 0.005
LINEAR_NOISE = 0.3


class Ridge:
    """Regresses any values of `points` on their kernel to `prototypes`, which are all or some of them."""

    def __init__(self, points: Tensor, prototypes: Tensor, noise: float = NOISE) -> None:
        identity = torch.eye(len(prototypes), device=points.device)
        self._prior = cholesky(kernel(inner(prototypes, prototypes)) + JITTER * identity)
        features = solve_triangular(self._prior, kernel(inner(prototypes, points)), upper=False)
        self._posterior = cholesky(inner(features, features) + noise * identity)
        self._basis = solve_triangular(self._posterior, features, upper=False)
        self._left = (1 - self._basis.square().sum(0)).clamp(min=1e-3)[:, None]

    def weights(self, values: Tensor) -> Tensor:
        """A row for each column of `values`, and a column for each prototype."""
        whitened = solve_triangular(self._posterior.T, self._basis @ values, upper=True)
        return solve_triangular(self._prior.T, whitened, upper=True).T

    def residuals(self, values: Tensor) -> Tensor:
        """The inverse of the points' covariance applied to the values, up to a factor."""
        return values - self._basis.T @ (self._basis @ values)

    def left_out(self, values: Tensor) -> Tensor:
        """What each point would get from the others alone."""
        return values - self.residuals(values) / self._left


def linear_weights(points: Tensor, values: Tensor, noise: float = LINEAR_NOISE) -> Tensor:
    """Of plain ridge regression: `points @ result.T` is near the values."""
    gram = inner(points.T, points.T) + noise * torch.eye(points.shape[1], device=points.device)
    return torch.cholesky_solve(points.T @ values, cholesky(gram)).T


def choose_prototypes(points: Tensor, targets: Tensor, count: int) -> Tensor:
    """At most `count` of the points. The classes take turns, each with the hardest point that it has left."""
    if len(points) <= count:
        return points
    wanted = F.one_hot(targets).to(points)
    ease = inner(points, linear_weights(points, wanted)).gather(1, targets[:, None])[:, 0]
    hardest_first = ease.argsort(stable=True)
    return points[hardest_first[turns(targets[hardest_first])[:count]]]


def turns(targets: Tensor) -> Tensor:
    """An order of the places: the first of every class, then the second of every class, and so on."""
    groups = Groups(targets, 1)
    ranks = torch.arange(len(targets), device=targets.device) - groups.starts[targets[groups.order]]
    return groups.order[ranks.argsort(stable=True)]
