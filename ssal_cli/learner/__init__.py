"""The default learner: closed forms on frozen features, quick enough to run after every answer."""

from ssal_cli.learner.head import HeadOutput, Novelty, QuickHead
from ssal_cli.learner.hints import Hints
from ssal_cli.learner.learner import Doubts, Fitted, Learner
from ssal_cli.learner.novelty import fit_novelty

__all__ = ["Doubts", "Fitted", "HeadOutput", "Hints", "Learner", "Novelty", "QuickHead", "fit_novelty"]
