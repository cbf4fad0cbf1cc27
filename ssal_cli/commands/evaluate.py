"""Scoring each round's final model."""

from collections.abc import Sequence
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from ssal_cli.common.progress import warn
from ssal_cli.common.settings import checked
from ssal_cli.project.events import ModelScored
from ssal_cli.project.metrics import Accuracies, Metrics
from ssal_cli.project.state import Model, State
from ssal_cli.project.store import Project
from ssal_cli.reporting.thresholds import Threshold, thresholds
from ssal_cli.workspace.audits import audited_of, can_score, lacks_scores, unanswered, unaudited
from ssal_cli.workspace.goal import Progress, progress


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


class Evaluated(About, Metrics, Progress):
    """With a goal and nothing to score on, it has none of the metrics."""

    history: list[Earlier]
    thresholds: list[Threshold]
    """For new images. Empty where none were scored."""
    unanswered: int
    """Audit images without a label."""
    unaudited: int
    """Images that came after the last audit."""
    true_pool_accuracy: NotRequired[float]
    """In a simulation with a goal."""
    next: str


def evaluate(project: Project, device: str = "auto", wanted: Sequence[float] = ()) -> Evaluated:
    """Earlier rounds that were never scored are scored too, for the history.

    `wanted` are accuracies for which to find the confidence, beside the usual ones.
    """
    for each in wanted:
        checked(Annotated[float, Field(gt=0, lt=1)], wanted=each)
    state, goal = project.state, project.state.goal.accuracy
    # A goal's last answers are checks, after which nobody has a reason to train.
    latest = (goal and state.model) or project.current_model()
    scores = _scores(project, device) if can_score(state) or not goal else []
    if scores and not state.model_is_current:
        warn("The scores are of a model that is older than the labels. `ssal train` brings it up to date.")
    history = [
        Earlier(
            **_about(state, model),
            accuracy=metrics["accuracy"],
            balanced_accuracy=metrics["balanced_accuracy"],
        )
        for model, metrics in scores
    ]
    newest = scores[-1][1] if scores else Metrics()
    result = Evaluated(
        **_about(state, latest),
        **newest,
        history=history,
        thresholds=thresholds(newest["new_images"]["cuts"], wanted) if "new_images" in newest else [],
        unanswered=unanswered(state),
        unaudited=unaudited(project),
        **progress(project),
        next=project.next_command(),
    )
    if goal and state.simulation:
        from ssal_cli.workspace.scoring import true_pool_accuracy

        result["true_pool_accuracy"] = true_pool_accuracy(project, latest, device)
    return result


def _scores(project: Project, device: str) -> list[tuple[Model, Metrics]]:
    """By round. Stored scores need no torch."""
    state, snapshot = project.state, project.state.events
    models = [
        model
        for model in state.models.values()
        if model is state.model or model.metrics or (project.folder / model.folder).is_dir()
    ]
    lacking = [model for model in models if lacks_scores(state, model)]
    scores = {model.round: model.metrics or Metrics() for model in models}
    if lacking:
        audited = audited_of(project)

        from ssal_cli.workspace.scoring import Scoring

        scoring = Scoring(project, audited, device)
        scores |= {model.round: scoring.measure(model) for model in lacking}
        _record(project, [(model, scores[model.round]) for model in lacking], snapshot)
    return [(model, scores[model.round]) for model in models]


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
