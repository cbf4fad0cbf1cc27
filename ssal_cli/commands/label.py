"""Getting labels into a project."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired

from ssal_cli.ingest.progressive import finish
from ssal_cli.labels.answer import Answer, answers_in
from ssal_cli.labels.answers import Matcher
from ssal_cli.labels.finder import Finder
from ssal_cli.labels.formats import read_answers
from ssal_cli.labels.names import new_names
from ssal_cli.labels.record import Recorded, record, require_unchanged
from ssal_cli.project.evidence import Evidence
from ssal_cli.project.store import Project
from ssal_cli.workspace.batch import require_pending
from ssal_cli.workspace.goal import PoolAccuracy, Signal, progress
from ssal_cli.workspace.truth import pool_truth

LEAST_BATCH, BATCH_SHARE = 20, 0.1
"""Without a budget, a batch is that share of the answers so far."""


class Labelled(Recorded):
    answers: int
    signal: Signal
    pool_accuracy: NotRequired[PoolAccuracy]
    round: int
    labeled: int
    audited: int
    pending: int
    next: str


def ask_oracle(project: Project) -> Labelled:
    """Reveal the pending batch's hidden labels. With a goal and no batch, it first trains and selects."""
    state = project.state
    if state.goal.accuracy is not None and not state.pending:
        if Evidence(project).reached:
            return standing(project, Recorded(added=0, changed=0, skipped=[], new_classes=[]))
        _select_towards_goal(project)
    with project.writing():
        pending = require_pending(project)
        labels = dict(zip(pending, pool_truth(project, pending), strict=True))
        return standing(project, record(project, labels, "oracle"))


def _select_towards_goal(project: Project) -> None:
    # These load torch, which importing labels does without.
    from ssal_cli.commands.select import select
    from ssal_cli.commands.train import train

    state = project.state
    if state.trainable and not state.model_is_current:
        train(project, {})
    select(project, max(LEAST_BATCH, round(BATCH_SHARE * state.answers)), {})


def import_labels(project: Project, file: Path, new_classes: Sequence[str] = ()) -> Labelled:
    return _take_answers(project, read_answers(file), file, new_classes)


def give_labels(project: Project, labels: Mapping[Any, Any], new_classes: Sequence[str] = ()) -> Labelled:
    """From a dict of ids or paths to classes."""
    return _take_answers(project, answers_in(labels), None, new_classes)


def _take_answers(
    project: Project, answers: Sequence[Answer], file: Path | None, new_classes: Sequence[str]
) -> Labelled:
    origin = str(file.absolute()) if file else "api"
    finish(project)
    with project.writing():
        state = project.state
        as_written, new_classes = new_classes, new_names(new_classes, state.classes.names)
        matched = Matcher(
            Finder.of(project), [*state.classes.names, *new_classes], state.classes.former, as_written
        ).match(answers, file)
        labels = {image: label for image, label in matched.items() if label}
        require_unchanged(project, [image for image in labels if labels[image] != state.label_of(image)])
        # A skip in another tool never takes a label away.
        skipped = [image for image, label in matched.items() if not (label or state.label_of(image))]
        return standing(project, record(project, labels, origin, new_classes, skipped))


def standing(project: Project, changes: Recorded) -> Labelled:
    state = project.state
    return Labelled(
        round=state.round,
        **changes,
        **progress(project),
        labeled=len(state.labels),
        audited=len(state.audit_labels),
        pending=len(state.pending),
        next=project.next_command(),
    )
