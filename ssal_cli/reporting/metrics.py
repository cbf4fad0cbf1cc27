"""Scores, as fractions of 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

CALIBRATION_BINS = 15


def score(logits: np.ndarray, classes: Sequence[str], truth: Sequence[str]) -> dict[str, Any]:
    """`classes` names the logits' columns. An image of any other class counts as wrong."""
    column = {name: number for number, name in enumerate(classes)}
    targets = np.array([column.get(name, -1) for name in truth])
    right = logits.argmax(1) == targets
    rank = (logits >= logits[np.arange(len(logits)), targets, None]).sum(1)
    names, groups = np.unique(truth, return_inverse=True)
    recall = np.bincount(groups, right) / np.bincount(groups)
    confidence = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(recall.mean()),
        "top5_accuracy": float((right | ((rank <= 5) & (targets >= 0))).mean()),
        "calibration_error": float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right)),
        "per_class_recall": dict(zip(names.tolist(), recall.tolist(), strict=True)),
    }


def pseudo_label_quality(right: np.ndarray, weights: np.ndarray) -> dict[str, float | None]:
    """The share of unlabelled images that were used, and the share of those whose pseudo-label was wrong."""
    return {
        "mask_rate": float(weights.mean()) if len(weights) else None,
        "impurity": float(np.average(~right, weights=weights)) if weights.any() else None,
    }
