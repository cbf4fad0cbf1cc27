"""Setting a goal."""

from typing import Annotated

from pydantic import Field

from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import checked
from ssal_cli.project.goal import AttemptEnded, GoalSet
from ssal_cli.project.store import Project
from ssal_cli.workspace.goal import Progress, progress

Share = Annotated[float, Field(gt=0, le=1, allow_inf_nan=False)]


class Standing(Progress):
    next: str


def set_goal(project: Project, accuracy: float | None, restart: bool = False) -> Standing:
    """None gives the goal up. The checks so far count for any goal, unless `restart` drops them."""
    try:
        accuracy = checked(Share | None, accuracy=accuracy)
    except UsageError:
        raise UsageError(f"A goal is a share above 0 and up to 1, such as 0.95, not {accuracy!r}.") from None
    with project.writing():
        if restart and project.state.goal.attempt:
            project.commit(AttemptEnded())
        if accuracy != project.state.goal.accuracy:
            project.commit(GoalSet(accuracy=accuracy))
    return goal_standing(project)


def goal_standing(project: Project) -> Standing:
    return Standing(**progress(project), next=project.next_command())
