"""A goal and its random checks: the events, and what they add up to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ssal_cli.project.change import Change

if TYPE_CHECKING:
    from ssal_cli.project.state import State


class GoalSet(Change):
    event: Literal["goal"] = "goal"
    accuracy: float | None
    """The share of the whole pool that must end up right. None gives the goal up."""


GoalEvent = GoalSet


@dataclass
class GoalState:
    accuracy: float | None = None

    def apply(self, event: Change, state: "State") -> None:
        """Called with every event, once `state` has taken it in."""
        if isinstance(event, GoalSet):
            self.accuracy = event.accuracy

    def is_check(self, image: int) -> bool:
        """Whether the image must be shown without a suggestion."""
        return False
