"""Chaining the rounds of a simulation."""

from ssal_cli.commands.evaluate import Evaluated, evaluate
from ssal_cli.commands.label import ask_oracle
from ssal_cli.commands.select import select
from ssal_cli.commands.train import train
from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import Count, NonNegative, checked
from ssal_cli.config.overrides import Overrides, split
from ssal_cli.config.resolve import Context, resolve, resolve_selection
from ssal_cli.project.evidence import Evidence
from ssal_cli.project.store import Project


def run(project: Project, rounds: int | None, budget: int, overrides: Overrides) -> Evaluated:
    """Go on until round `rounds` has a model, or until the goal is reached, whichever comes first.

    Each turn looks at the project, so a stopped run continues.
    """
    checked(NonNegative | None, rounds=rounds)
    checked(Count, budget=budget)
    state = project.state
    if not state.simulation:
        raise UsageError(
            "`run` needs a simulation, whose labels it can look up. Use `select`, `label` and `train`."
        )
    has_goal = state.goal.accuracy is not None
    if rounds is None and not has_goal:
        raise UsageError("`run` needs --rounds, or a goal to run to. Set one with `ssal goal ACCURACY`.")
    training, selection = split(overrides)
    resolve_selection(selection)  # A mistake in it should not wait for the end of a long first round.
    config = resolve(training, Context.of(state))
    with project.writing(publish=False):  # Throughout, or two runs would take turns.
        if rounds is not None and not has_goal:
            _require_enough_images(project, rounds, budget)
        while True:
            done = (rounds is not None and state.round >= rounds) or (has_goal and Evidence(project).reached)
            if state.pending and not done:
                ask_oracle(project)
            elif (state.trainable or config.uses_names) and not (
                state.model_is_current and project.current_model().training.settings == config.model_dump()
            ):
                train(project, training)
            elif not done:
                select(project, budget, selection)
            else:
                return evaluate(project, config.device)


def _require_enough_images(project: Project, rounds: int, budget: int) -> None:
    state = project.state
    to_select = budget * (rounds - state.round - bool(state.pending))
    if to_select > len(project.pool) - len(state.labels) - len(state.pending):
        raise UsageError(f"The pool has too few unlabelled images for {rounds} rounds of {budget:,}.")
