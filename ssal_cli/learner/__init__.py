"""The default learner: closed forms on frozen features, quick enough to run after every answer."""

from ssal_cli.learner.head import HeadOutput, QuickHead
from ssal_cli.learner.hints import Hints
from ssal_cli.learner.learner import Fitted, Learner
from ssal_cli.learner.novelty import Novelty

__all__ = ["Fitted", "HeadOutput", "Hints", "Learner", "Novelty", "QuickHead"]
