"""One sitting at the labelling page."""

from collections.abc import Sequence
from contextlib import suppress

from ssal_cli.commands.classes import add_classes
from ssal_cli.commands.label import Labelled, standing
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.labels.record import Recorded
from ssal_cli.project.store import Project
from ssal_cli.web.server import serve


def label_on_page(
    project: Project, port: int | None, browser: bool, new_classes: Sequence[str] = ()
) -> Labelled:
    """Serve the page until the user stops it, and report what has changed meanwhile."""
    state = project.state
    if state.side is None:
        raise UsageError(
            "There are no images to show. Fill in the batch's label column, then run `ssal label FILE`."
        )
    labels, classes, skipped = state.labels | state.audit_labels, state.classes.names, set(state.skipped)
    if new_classes:
        add_classes(project, new_classes)
    serve(Project(project.folder), port, browser)
    with suppress(SsalError, OSError), project.writing():
        pass  # The page leaves the derived files for now.
    project.refresh()
    now = state.labels | state.audit_labels
    changes: Recorded = {
        "added": len(now.keys() - labels.keys()),
        "changed": sum(now.get(image) != label for image, label in labels.items()),
        "skipped": sorted(state.skipped - skipped),
        "new_classes": [name for name in state.classes.names if name not in classes],
    }
    return standing(project, changes)
