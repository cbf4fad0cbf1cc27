"""`goal`."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any

from typer import Argument, Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Json, ProjectFolder
from ssal_cli.cli.output import show
from ssal_cli.common.errors import UsageError
from ssal_cli.goal.wording import describe_goal, describe_signal


def goal(
    accuracy: Annotated[
        str | None,
        Argument(help="Such as 0.95 or 95%, or `off`. Without it, the goal's standing is shown."),
    ] = None,
    restart: Annotated[
        bool, Option("--restart", help="Drop the random checks so far, and check the newest model instead.")
    ] = False,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Set the share of the whole pool that must end up right.

    `ssal label` then teaches the model, asks what it will not get and draws random checks, until it is 95%
    sure that the goal is reached. Given labels count as right.
    """
    from ssal_cli.commands.goal import goal_standing, set_goal
    from ssal_cli.project.store import Project

    opened = Project(project)
    if accuracy is not None:
        result = set_goal(opened, _share(accuracy), restart)
    elif opened.state.goal.accuracy is None:
        raise UsageError("There is no goal yet. Set one with `ssal goal 0.95`, for instance.")
    else:
        result = set_goal(opened, opened.state.goal.accuracy, True) if restart else goal_standing(opened)
    show(result, as_json, *(progress_lines(result) if "pool_accuracy" in result else ["There is no goal."]))


def _share(text: str) -> float | None:
    if text == "off":
        return None
    try:
        return float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    except ArithmeticError:
        raise UsageError(f"A goal is a share such as 0.95 or 95%, or `off`, not {text!r}.") from None


def progress_lines(result: Mapping[str, Any]) -> list[str]:
    """For any result that has a `signal`, and with a goal a `pool_accuracy`."""
    signal = " ".join(describe_signal(result["signal"]))
    goal = describe_goal(result["pool_accuracy"]) if "pool_accuracy" in result else []
    return [signal, *goal] if signal else goal
