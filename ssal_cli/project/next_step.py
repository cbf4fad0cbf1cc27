"""The command that takes a project further."""

from typing import TYPE_CHECKING

from ssal_cli.project.evidence import Evidence

if TYPE_CHECKING:
    from ssal_cli.project.store import Project


def next_command(project: "Project", wanting_model: bool) -> str:
    state, trainable = project.state, project.state.trainable
    if state.goal.accuracy is not None and not wanting_model:
        # The rest of a batch is not needed once the goal is reached, but a new batch or an audit is wanted.
        wanted = state.batch and state.pending and (not state.batch.touched or state.scores(state.pending[0]))
        if not wanted and Evidence(project).reached:
            result = (
                "export --format folders --predicted --out sorted"
                if state.has_images
                else "predict --out FILE.csv"
            )
            return f"nothing, the goal is reached. `ssal {result}` gives the result."
        if state.simulation or state.has_images:
            return "ssal label"
    if state.pending and not (wanting_model and trainable):
        return "ssal label"
    if trainable and not state.model_is_current:
        return "ssal train"
    scorable = state.simulation or state.count("test") or state.audit_labels
    unscored = state.model and not state.model.metrics and scorable
    if state.goal.accuracy is None and trainable and (unscored or len(state.labels) == state.count("pool")):
        return "ssal evaluate" if scorable else "ssal predict --out FILE.csv"
    return "ssal select --budget N"
