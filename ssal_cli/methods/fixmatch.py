from typing import Literal

from pydantic import Field

from ssal_cli.data.batch import Task, View
from ssal_cli.methods.guessing import Thresholded

PAIRINGS = {
    "weak-strong": (View.WEAK, View.STRONG),
    "weak-weak": (View.WEAK, View.WEAK2),
    "strong-strong": (View.STRONG2, View.STRONG),
    "strong-weak": (View.STRONG, View.WEAK),
}


class FixMatch(Thresholded):
    """FixMatch (Sohn et al., 2020): keep the pseudo-labels whose confidence passes a fixed threshold."""

    class Config(Thresholded.Config):
        pairing: Literal["weak-strong", "weak-weak", "strong-strong", "strong-weak"] = Field(
            "weak-strong", description="The view that gives the pseudo-label, and the view that learns it"
        )

    def __init__(self, config: Config, task: Task, width: int) -> None:
        self.teacher_view, self.student_view = PAIRINGS[config.pairing]
        super().__init__(config, task, width)
