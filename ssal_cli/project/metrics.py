"""What scoring a model gives. All shares are fractions of 1."""

from typing import NotRequired

from typing_extensions import TypedDict


class Accuracies(TypedDict):
    accuracy: float
    balanced_accuracy: float


class Estimate(TypedDict):
    estimate: float
    interval: list[float]
    """It holds the truth at least 95 times in 100."""


class Share(Estimate):
    """The estimate weighs the images, and so need not be `right / images`."""

    images: int
    right: int


class ClassScores(TypedDict):
    precision: Share | None
    """Among the images that the model gives to the class. None if none was scored."""
    recall: Share | None
    """Among the images that are of the class."""
    count: NotRequired[Estimate]
    """How many pool images are of the class, by the audits."""


class Cut(TypedDict):
    """The images with at least one confidence."""

    confidence: float
    share: float
    lower: float
    """A one-sided 95% bound on their accuracy."""
    attainable: float
    """What that bound would be if all were right."""


class NewImages(TypedDict):
    """Without the near-duplicates of training images, and with each burst as one observation."""

    accuracy: Share | None
    bursts: int
    """How many independent observations remain. An image without a near-duplicate is one."""
    like_training: int
    cuts: list[Cut]
    """From strict to loose."""


class Gain(Estimate):
    """Of accuracy over an earlier round's model, on the same images."""

    round: int
    labeled: int
    better: int
    worse: int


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
    per_class: dict[str, ClassScores]
    """This and the next four are measured only for the newest model."""
    mistakes: list[tuple[int, str, str]]
    """A few images' ids, true classes and predicted ones."""
    new_images: NewImages
    gains: list[Gain]
    baseline: Accuracies
    """Of a linear probe on the labels alone."""
    mask_rate: float | None
    impurity: float | None
    pseudo_error: float
    margin_error: float
