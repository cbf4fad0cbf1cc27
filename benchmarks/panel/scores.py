"""An outcome's figures, in percent."""

from sklearn.metrics import roc_auc_score
from torch import Tensor

from benchmarks.panel.arms import Outcome
from benchmarks.panel.pools import Case

Figures = dict[str, float]
BINS = 10


def figures(case: Case, outcome: Outcome) -> Figures:
    """Accuracy is that on the known classes. Calibration also counts foreign images."""
    truth = case.test.truth
    right, known = (outcome.guesses == truth).double(), truth < case.classes
    counts = truth[known].bincount()
    recalls = truth[known].bincount(right[known])[counts > 0] / counts[counts > 0]
    result = {
        "accuracy": right[known].mean(),
        "balanced": recalls.mean(),
        "calibration": calibration_error(outcome.confidence, right),
    }
    if case.classes == 2:
        result |= {"large class": recalls[0], "rare class": recalls[1]}
    if not known.all() and case.classes not in case.pool.truth[outcome.rows]:
        result["AUROC"] = roc_auc_score(known, outcome.confidence)
    return {name: 100 * float(value) for name, value in result.items()}


def calibration_error(confidence: Tensor, right: Tensor) -> Tensor:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = (confidence * BINS).long().clamp(max=BINS - 1)
    return bins.bincount(confidence - right).abs().sum() / len(right)


def labels_until_all_seen(case: Case, rows: Tensor) -> int | None:
    answers = case.pool.truth[rows].tolist()
    return max(map(answers.index, set(answers))) + 1 if len(set(answers)) == case.classes else None
