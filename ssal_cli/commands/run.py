"""Chaining the rounds of a simulation."""

from collections.abc import Mapping
from typing import Any

from ssal_cli.commands.evaluate import evaluate
from ssal_cli.commands.label import ask_oracle
from ssal_cli.commands.select import SHARED_SETTINGS, STRATEGY_PREFIX, select
from ssal_cli.commands.train import configure, train
from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import validate
from ssal_cli.project.store import Project
from ssal_cli.strategies import load_strategy


def split_settings(overrides: Mapping[str, Any], strategy: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of training, and those of selection, which are checked before a long first round."""
    own = {
        key.removeprefix(STRATEGY_PREFIX): overrides[key]
        for key in overrides
        if key.startswith(STRATEGY_PREFIX)
    }
    validate(load_strategy(strategy).Config, own)
    training = {key: value for key, value in overrides.items() if not key.startswith(STRATEGY_PREFIX)}
    return training, own | {key: training[key] for key in SHARED_SETTINGS if key in training}


def run(
    project: Project, rounds: int, budget: int, strategy: str, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Go on until round `rounds` has a model. Each turn looks at the project, so a stopped run continues."""
    state = project.state
    if not state.simulation:
        raise UsageError(
            "`run` needs a simulation, whose labels it can look up. Use `select`, `label` and `train`."
        )
    training, selection = split_settings(overrides, strategy)
    config = configure(project, training)[0]
    with project.writing(publish=False):  # Throughout, or two runs would take turns.
        to_select = budget * (rounds - state.round - bool(state.pending))
        if to_select > len(project.pool) - len(state.labels) - len(state.pending):
            raise UsageError(f"The pool has too few unlabelled images for {rounds} rounds of {budget:,}.")
        while True:
            if state.pending and state.round < rounds:
                ask_oracle(project)
            elif state.trainable and not (
                state.model_is_current and project.current_model().settings == config.model_dump()
            ):
                train(project, training)
            elif state.round < rounds:
                select(project, budget, strategy, selection)
            else:
                return evaluate(project, config.device)
