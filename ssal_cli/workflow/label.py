"""Getting labels into a project."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ssal_cli.errors import UsageError
from ssal_cli.labeling.answers import Matcher, read_answers
from ssal_cli.project import hidden
from ssal_cli.project.store import Project


def ask_oracle(project: Project) -> dict[str, Any]:
    """Reveal the pending batch's hidden labels."""
    with project.writing():
        pending = project.state.pending
        if not pending:
            raise UsageError("No batch is waiting for labels. Run `ssal select --budget N` first.")
        truth = hidden.reveal(project.folder, "pool")
        labels = {
            image: truth[row] for image, row in zip(pending, project.pool.rows_of(pending), strict=True)
        }
        return record(project, labels, "oracle")


def import_labels(project: Project, file: Path, new_classes: Sequence[str] = ()) -> dict[str, Any]:
    answers = read_answers(file)
    with project.writing():
        matcher = Matcher(
            project.pool.ids.tolist(), project.pool.paths, [*project.state.classes, *new_classes]
        )
        return record(project, matcher.match(answers, file), str(file.absolute()), new_classes)


def record(
    project: Project, labels: dict[int, str], origin: str, new_classes: Sequence[str] = ()
) -> dict[str, Any]:
    """Commit what is new among the labels. The caller holds the lock."""
    state = project.state
    news = {image: label for image, label in labels.items() if state.labels.get(image) != label}
    changed = sum(image in state.labels for image in news)
    classes = [name for name in dict.fromkeys([*new_classes, *news.values()]) if name not in state.classes]
    if news or classes:
        project.commit(
            {"event": "labels", "origin": origin, "classes": classes, "labels": list(news.items())}
        )
    return {
        "round": state.round,
        "added": len(news) - changed,
        "changed": changed,
        "new_classes": classes,
        "labeled": len(state.labels),
        "pending": len(state.pending),
        "next": project.next_command(),
    }
