"""Chaining the rounds of a simulation."""

from ssal_cli.commands.evaluate import Evaluated, evaluate
from ssal_cli.commands.label import ask_oracle
from ssal_cli.commands.select import select
from ssal_cli.commands.train import train
from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import Count, NonNegative, checked
from ssal_cli.config.overrides import Overrides, split
from ssal_cli.config.resolve import Context, resolve, resolve_selection
from ssal_cli.project.store import Project


def run(project: Project, rounds: int, budget: int, overrides: Overrides) -> Evaluated:
    """Go on until round `rounds` has a model. Each turn looks at the project, so a stopped run continues."""
    checked(NonNegative, rounds=rounds)
    checked(Count, budget=budget)
    state = project.state
    if not state.simulation:
        raise UsageError(
            "`run` needs a simulation, whose labels it can look up. Use `select`, `label` and `train`."
        )
    training, selection = split(overrides)
    resolve_selection(selection)  # A mistake in it should not wait for the end of a long first round.
    config = resolve(training, Context.of(state))
    with project.writing(publish=False):  # Throughout, or two runs would take turns.
        to_select = budget * (rounds - state.round - bool(state.pending))
        if to_select > len(project.pool) - len(state.labels) - len(state.pending):
            raise UsageError(f"The pool has too few unlabelled images for {rounds} rounds of {budget:,}.")
        while True:
            if state.pending and state.round < rounds:
                ask_oracle(project)
            elif (state.trainable or config.uses_names) and not (
                state.model_is_current and project.current_model().training.settings == config.model_dump()
            ):
                train(project, training)
            elif state.round < rounds:
                select(project, budget, selection)
            else:
                return evaluate(project, config.device)
