"""Scores, as fractions of 1."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.project.metrics import Metrics
from ssal_cli.reporting.interval import wilson

CALIBRATION_BINS = 15
MATRIX_CLASSES = 20
"""Up to here every confusion is kept, and above only the commonest."""
COMMONEST_CONFUSIONS = 30
DIAGNOSTICS = {
    "mask_rate": "Mask rate",
    "impurity": "Impurity",
    "pseudo_error": "Pseudo error",
    "margin_error": "Margin error",
}


def score(prediction: Prediction, truth: Sequence[str]) -> Metrics:
    """An image of a class that the model does not know counts as wrong."""
    logits, classes, confidence = prediction.logits, prediction.classes, prediction.confidence
    targets = _columns(classes, truth)
    right = logits.argmax(1) == targets
    rank = (logits >= logits[np.arange(len(logits)), targets, None]).sum(1)
    names, groups = np.unique(truth, return_inverse=True)
    recall = np.bincount(groups, right) / np.bincount(groups)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
    mistakes = Counter((truth[row], classes[logits[row].argmax()]) for row in np.flatnonzero(~right).tolist())
    kept = None if len({*classes, *truth}) <= MATRIX_CLASSES else COMMONEST_CONFUSIONS
    return {
        "accuracy": float(right.mean()),
        "interval": wilson(float(right.mean()), len(right)),
        "balanced_accuracy": float(recall.mean()),
        "top5_accuracy": float((right | ((rank <= 5) & (targets >= 0))).mean()),
        "calibration_error": float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right)),
        "per_class_recall": dict(zip(names.tolist(), recall.tolist(), strict=True)),
        "per_class_scored": dict(zip(names.tolist(), np.bincount(groups).tolist(), strict=True)),
        "confusions": [(*pair, count) for pair, count in mistakes.most_common(kept)],
    }


def pseudo_error(weak: Prediction, truth: Sequence[str]) -> float:
    """The share of wrong pseudo-labels, with no threshold."""
    return float((weak.logits.argmax(1) != _columns(weak.classes, truth)).mean())


def margin_error(strong: Prediction, truth: Sequence[str]) -> float:
    """How far the true class's probability is below the highest. A class with no column has none."""
    beliefs, targets = strong.probabilities, _columns(strong.classes, truth)
    return float((beliefs.max(1) - beliefs[np.arange(len(targets)), targets] * (targets >= 0)).mean())


def pseudo_label_quality(right: np.ndarray, weights: np.ndarray) -> Metrics:
    """The share of unlabelled images that were used, and the share of those whose pseudo-label was wrong."""
    return {
        "mask_rate": float(weights.mean()) if len(weights) else None,
        "impurity": float(np.average(~right, weights=weights)) if weights.any() else None,
    }


def _columns(classes: Sequence[str], truth: Sequence[str]) -> np.ndarray:
    column = {name: number for number, name in enumerate(classes)}
    return np.array([column.get(name, -1) for name in truth])
