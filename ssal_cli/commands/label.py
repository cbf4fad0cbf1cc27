"""Getting labels into a project."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ssal_cli.commands.classes import add_classes
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.labels.answers import Matcher
from ssal_cli.labels.finder import Finder
from ssal_cli.labels.formats import read_answers
from ssal_cli.labels.names import new_names
from ssal_cli.labels.record import record, require_unchanged
from ssal_cli.project import hidden
from ssal_cli.project.store import Project
from ssal_cli.workspace.batch import require_pending


def ask_oracle(project: Project) -> dict[str, Any]:
    """Reveal the pending batch's hidden labels."""
    with project.writing():
        pending = require_pending(project)
        truth = hidden.reveal(project.folder, "pool", project.state.former)
        rows = project.pool.rows_of(pending)
        labels = {image: truth[row] for image, row in zip(pending, rows, strict=True)}
        return standing(project, record(project, labels, "oracle"))


def import_labels(project: Project, file: Path, new_classes: Sequence[str] = ()) -> dict[str, Any]:
    answers = read_answers(file)
    with project.writing():
        state = project.state
        as_written, new_classes = new_classes, new_names(new_classes, state.classes)
        matcher = Matcher(_finder(project), [*state.classes, *new_classes], state.former, as_written)
        matched = matcher.match(answers, file)
        labels = {image: label for image, label in matched.items() if label}
        require_unchanged(project, [image for image in labels if labels[image] != state.label_of(image)])
        # A skip in another tool never takes a label away.
        skipped = [image for image, label in matched.items() if not (label or state.label_of(image))]
        return standing(project, record(project, labels, str(file.absolute()), new_classes, skipped))


def label_on_page(
    project: Project, port: int | None, browser: bool, new_classes: Sequence[str] = ()
) -> dict[str, Any]:
    """Serve the page until the user stops it, and report what has changed meanwhile."""
    from ssal_cli.web.server import serve

    state = project.state
    if state.side is None:
        raise UsageError(
            "There are no images to show. Fill in the batch's label column, then run `ssal label FILE`."
        )
    labels, classes, skipped = state.labels | state.audit_labels, list(state.classes), set(state.skipped)
    if new_classes:
        add_classes(project, new_classes)
    serve(Project(project.folder), port, browser)
    with suppress(SsalError, OSError), project.writing():
        pass  # The page leaves the derived files for now.
    project.refresh()
    now = state.labels | state.audit_labels
    changes = {
        "added": len(now.keys() - labels.keys()),
        "changed": sum(now.get(image) != label for image, label in labels.items()),
        "skipped": sorted(state.skipped - skipped),
        "new_classes": [name for name in state.classes if name not in classes],
    }
    return standing(project, changes)


def _finder(project: Project) -> Finder:
    state, images, ever = project.state, project.images, project.catalog("ever")
    replaced = [ever.paths[row] for row in ever.rows_of(list(state.gone))] if state.gone else []
    unreadable = [path for part in state.parts for path in part.unreadable]
    ids, digests, batches = (
        images.ids.tolist(),
        images.digests.tolist(),
        [state.batch.ids] if state.batch else [],
    )
    return Finder(ids, images.paths, digests, state.parts[0].root, replaced, unreadable, batches)


def standing(project: Project, changes: dict[str, Any]) -> dict[str, Any]:
    state = project.state
    totals = {"labeled": len(state.labels), "audited": len(state.audit_labels), "pending": len(state.pending)}
    return {"round": state.round, **changes, **totals, "next": project.next_command()}
