"""Training a round's model."""

from contextlib import nullcontext
from pathlib import Path
from typing import TypedDict

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note, warn
from ssal_cli.compute import ranks
from ssal_cli.config.overrides import Overrides
from ssal_cli.config.resolve import Context, resolve, to_remember
from ssal_cli.ingest.files import set_aside_faulty
from ssal_cli.ingest.progressive import finish
from ssal_cli.project.model_files import OUTPUTS
from ssal_cli.project.store import Project
from ssal_cli.reporting.tensorboard import require_tensorboard, write_for_tensorboard
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.fitting import Fit, Lesson, fit_closed_form, fit_in_loop
from ssal_cli.workspace.names import hints_from_names
from ssal_cli.workspace.storing import Run, store_model

CHECKPOINT = "checkpoint.pt"


class Trained(TypedDict):
    round: int
    ssl: str
    names: bool
    backbone: str | None
    image_size: int | None
    labeled: int
    steps: int
    resumed_at: int | None
    seconds: float
    unlabeled_used: float | None
    variant: str | None
    warnings: list[str]
    embeddings: str
    next: str


def train(project: Project, overrides: Overrides, tensorboard: Path | None = None) -> Trained:
    """It works on a snapshot: labels that are saved meanwhile are kept, and make the model out of date."""
    if tensorboard:
        require_tensorboard()
    with project.training() if ranks.leads() else nullcontext():
        ranks.from_lead(lambda: finish(project))
        project.refresh()
        run = _begin(project, overrides)
        if ranks.from_lead(lambda: set_aside_faulty(project)):
            project.refresh()
            run = _begin(project, overrides)
        if project.state.pending:
            warn(f"{len(project.state.pending):,} selected images have no label yet. `ssal label` adds them.")
        fit = _fit(project, run)
        return ranks.from_lead(lambda: _store(project, run, fit, tensorboard))


def _begin(project: Project, overrides: Overrides) -> Run:
    state, context = project.state, Context.of(project.state)
    config = resolve(overrides, context)
    encoded = Encoded.for_settings(project.pool, state, config)
    lesson = Lesson.of(state, encoded, all_classes=config.uses_names)
    if len(lesson.classes) < 2 and config.uses_names:
        raise UsageError("--names needs two classes or more. Run `ssal classes add NAME...` first.")
    if len(lesson.classes) < 2:
        raise UsageError(
            f"Training needs labels of two classes or more, and there are labels of {len(lesson.classes)}. "
            f"Run `{project.next_command()}` first."
        )
    return Run(config, to_remember(config, overrides, context), encoded, lesson)


def _fit(project: Project, run: Run) -> Fit:
    config, lesson = run.config, run.lesson
    encoder = f"{config.backbone} at {config.image_size} px" if run.encoded.encoder else "ready-made features"
    note(
        f"Training {config.ssl} on {len(lesson.task.targets):,} labels "
        f"({encoder}, {config.tune}; {run.hardware})."
    )
    if not config.closed_form:
        if config.names:
            warn("Only the default learner, on a frozen encoder, uses the class names. This run does not.")
        return fit_in_loop(lesson, run.encoded, config, project.folder / CHECKPOINT)
    hints = hints_from_names(project.state, lesson, run.encoded) if config.uses_names else None
    return fit_closed_form(lesson, run.encoded, config, hints)


def _store(project: Project, run: Run, fit: Fit, tensorboard: Path | None) -> Trained:
    event = store_model(project, run, fit)
    if not run.config.closed_form:
        (project.folder / CHECKPOINT).unlink(missing_ok=True)
    for warning in event.warnings:
        warn(warning)
    if tensorboard and fit.curves:
        write_for_tensorboard(
            tensorboard / Path(event.folder).relative_to("rounds"), fit.curves.steps, fit.curves.values
        )
    elif tensorboard:
        note("The closed-form learner takes no steps, so there are no curves for TensorBoard.")
    has_encoder = run.encoded.encoder is not None
    return Trained(
        round=event.round,
        ssl=event.ssl,
        names=event.names,
        backbone=run.config.backbone if has_encoder else None,
        image_size=run.config.image_size if has_encoder else None,
        labeled=event.labeled,
        steps=event.steps,
        resumed_at=event.resumed_at,
        seconds=event.seconds,
        unlabeled_used=event.unlabeled_used,
        variant=event.variant,
        warnings=event.warnings,
        embeddings=str(project.folder / event.folder / OUTPUTS),
        next=project.next_command(),
    )
