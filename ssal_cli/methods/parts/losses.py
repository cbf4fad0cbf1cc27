"""Loss terms that several methods share."""

from torch import Tensor
from torch.nn import functional as F


def weighted_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Hard or soft targets. The mean is over the whole batch, rejected images included."""
    return (F.cross_entropy(logits, targets, reduction="none") * weights).mean()


def normalize(values: Tensor) -> Tensor:
    """Scale to sum 1 along the last axis. All zeros stay zeros."""
    return values / values.sum(-1, keepdim=True).clamp_min(1e-12)


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    return (probabilities.clamp_min(1e-30).log() / temperature).softmax(-1)


def histogram(labels: Tensor, classes: int, weights: Tensor) -> Tensor:
    """Unlike `bincount`, it never waits for the device."""
    return weights.new_zeros(classes).index_add_(0, labels, weights)


def squared_error(logits: Tensor, targets: Tensor, summed: bool = False) -> Tensor:
    """Between each image's probabilities and its targets: the mean over classes, or the sum."""
    errors = (logits.softmax(1) - targets).square()
    return errors.sum(1) if summed else errors.mean(1)


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def mean_over(values: Tensor, mask: Tensor) -> Tensor:
    """The mean where the mask is set, and 0 if it is set nowhere."""
    return (values * mask).sum() / mask.sum().clamp_min(1)
