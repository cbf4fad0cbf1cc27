"""Scores, as fractions of 1."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.project.metrics import ClassScores, Estimate, Metrics, NewImages, Share
from ssal_cli.project.state import Model, State
from ssal_cli.reporting.interval import Sample
from ssal_cli.reporting.thresholds import cuts_of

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


def score(prediction: Prediction, truth: Sequence[str], sample: Sample | None = None) -> Metrics:
    """An image of a class that the model does not know counts as wrong."""
    logits, classes, confidence = prediction.logits, prediction.classes, prediction.confidence
    sample = sample or Sample.uniform(len(truth))
    targets, weights = _columns(classes, truth), sample.weights / sample.weights.sum()
    right = logits.argmax(1) == targets
    rank = (logits >= logits[np.arange(len(logits)), targets, None]).sum(1)
    names, groups = np.unique(truth, return_inverse=True)
    recall = np.bincount(groups, weights * right) / np.bincount(groups, weights)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
    mistakes = Counter((truth[row], prediction.labels[row]) for row in np.flatnonzero(~right).tolist())
    kept = None if len({*classes, *truth}) <= MATRIX_CLASSES else COMMONEST_CONFUSIONS
    accuracy = sample.share(right)
    return {
        "accuracy": accuracy["estimate"],
        "interval": accuracy["interval"],
        "balanced_accuracy": float(recall.mean()),
        "top5_accuracy": sample.share(right | ((rank <= 5) & (targets >= 0)))["estimate"],
        "calibration_error": float(np.abs(np.bincount(bins, weights * (confidence - right))).sum()),
        "per_class_recall": dict(zip(names.tolist(), recall.tolist(), strict=True)),
        "per_class_scored": dict(zip(names.tolist(), np.bincount(groups).tolist(), strict=True)),
        "confusions": [(*pair, count) for pair, count in mistakes.most_common(kept)],
    }


def is_right(prediction: Prediction, truth: Sequence[str]) -> np.ndarray:
    return prediction.logits.argmax(1) == _columns(prediction.classes, truth)


def class_scores(
    prediction: Prediction, truth: Sequence[str], sample: Sample, drawn_by_these: bool = False
) -> dict[str, ClassScores]:
    """`drawn_by_these` says that the weights follow these very predictions.

    Only then can no image of a predicted class weigh more than those that were drawn of it.
    """
    names = list(dict.fromkeys([*prediction.classes, *truth]))
    guesses, targets = prediction.logits.argmax(1), _columns(names, truth)
    right = guesses == targets

    def share(among: np.ndarray, heaviest: float | None) -> Share | None:
        rows = np.flatnonzero(among)
        return sample.only(rows).share(right[rows], heaviest) if len(rows) else None

    return {
        name: ClassScores(
            precision=share(guesses == column, None if drawn_by_these else sample.heaviest),
            recall=share(targets == column, sample.heaviest),
        )
        for column, name in enumerate(names)
    }


def weakest_first(per_class: Mapping[str, ClassScores]) -> list[str]:
    """By the best that precision or recall may be, so that one unlucky image does not lead the list."""

    def weakness(name: str) -> tuple[float, float]:
        shares = [each for each in (per_class[name]["precision"], per_class[name]["recall"]) if each]
        return min(((each["interval"][1], each["estimate"]) for each in shares), default=(2, 2))

    return sorted(per_class, key=weakness)


def predicted_counts(state: State, model: Model) -> Counter[str]:
    """How many pool images the model gives to each of today's classes."""
    counts = Counter[str]()
    for name, count in zip(state.names_of(model), model.training.predicted, strict=True):
        counts[name] += count
    return counts


def class_count(
    truth: np.ndarray, sample: Sample, guesses: np.ndarray | None = None, predicted: int = 0
) -> Estimate:
    """How many of the images that the sample stands for are of a class. The masks mark it in the sample.

    Where the number that a model gives to the class is known, only the model's mistakes add noise.
    """
    share = sample.share(truth) if guesses is None else sample.difference(truth, guesses)
    estimate, low, high = (
        predicted + sample.weights.sum() * each for each in (share["estimate"], *share["interval"])
    )
    return Estimate(estimate=estimate, interval=[low, high])


def new_images(prediction: Prediction, truth: Sequence[str], sample: Sample, fresh: np.ndarray) -> NewImages:
    """`fresh` marks the images that are no near-duplicates of training images."""
    right, sample = is_right(prediction, truth)[fresh], sample.only(fresh)
    return NewImages(
        accuracy=sample.share(right) if len(right) else None,
        bursts=len(sample.observations()),
        like_training=int((~fresh).sum()),
        cuts=cuts_of(prediction.confidence[fresh], right, sample) if len(right) else [],
    )


def pseudo_error(weak: Prediction, truth: Sequence[str]) -> float:
    """The share of wrong pseudo-labels, with no threshold."""
    return float((~is_right(weak, truth)).mean())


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
