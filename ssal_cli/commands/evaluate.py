"""Scoring each round's final model."""

from typing_extensions import TypedDict

from ssal_cli.common.progress import warn
from ssal_cli.project.events import ModelScored
from ssal_cli.project.metrics import Accuracies, Metrics
from ssal_cli.project.state import Model, State
from ssal_cli.project.store import Project
from ssal_cli.workspace.audits import audited_ids
from ssal_cli.workspace.scoring import measure


class About(TypedDict):
    """Which model a score belongs to."""

    round: int
    labeled: int
    ssl: str
    fa: bool
    names: bool
    backbone: str | None
    tune: str
    seed: int


class Earlier(About, Accuracies):
    pass


class Evaluated(About, Metrics):
    history: list[Earlier]
    answers: int
    next: str


def evaluate(project: Project, device: str = "auto") -> Evaluated:
    """Earlier rounds that were never scored are scored too, for the history."""
    state, latest = project.state, project.current_model()
    if not (state.count("test") or state.simulation):
        audited_ids(project)
    snapshot = state.events
    stored = [
        model
        for model in state.models.values()
        if model is latest or model.metrics or (project.folder / model.folder).is_dir()
    ]
    scored = [(model, model.metrics or measure(project, model, device)) for model in stored]
    _record(project, [(model, metrics) for model, metrics in scored if not model.metrics], snapshot)
    history = [
        Earlier(
            **_about(state, model),
            accuracy=metrics["accuracy"],
            balanced_accuracy=metrics["balanced_accuracy"],
        )
        for model, metrics in scored
    ]
    newest = next(metrics for model, metrics in scored if model is latest)
    return Evaluated(
        **_about(state, latest), **newest, history=history, answers=state.answers, next=project.next_command()
    )


def _record(project: Project, scores: list[tuple[Model, Metrics]], snapshot: int) -> None:
    """Those that still hold. A read-only project goes without, since scores can be computed again."""
    state = project.state
    try:
        project.require_writable()
    except OSError as error:
        warn(f"The result will not be recorded in {project.folder}: {error.strerror}.")
        return
    with project.writing():
        for model, metrics in scores:
            if state.models[model.round] is model and state.scoring_changed_at < snapshot:
                project.commit(ModelScored(round=model.round, metrics=metrics))


def _about(state: State, model: Model) -> About:
    training, settings = model.training, model.training.settings
    return About(
        round=model.round,
        labeled=training.labeled,
        ssl=training.ssl,
        fa=bool(settings["fa"]),
        names=training.names,
        backbone=str(settings["backbone"]) if state.has_images else None,
        tune=str(settings["tune"]),
        seed=training.seed,
    )
