"""What scoring a model gives. All shares are fractions of 1."""

from typing_extensions import TypedDict


class Accuracies(TypedDict):
    accuracy: float
    balanced_accuracy: float


class Metrics(TypedDict, total=False):
    """Keys are absent where they do not apply, such as the last four outside a simulation."""

    scored_on: str
    scored: int
    accuracy: float
    interval: list[float]
    balanced_accuracy: float
    top5_accuracy: float
    calibration_error: float
    per_class_recall: dict[str, float]
    per_class_scored: dict[str, int]
    confusions: list[tuple[str, str, int]]
    """The true class, the predicted one, and how many images."""
    baseline: Accuracies
    """Of a linear probe on the labels alone."""
    unanswered: int
    mask_rate: float | None
    impurity: float | None
    pseudo_error: float
    margin_error: float
