"""One sitting at the labelling page."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from ssal_cli.commands.classes import add_classes
from ssal_cli.commands.label import Labelled, standing
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.progress import note
from ssal_cli.labels.record import Recorded
from ssal_cli.project.change import SettingValues
from ssal_cli.project.store import Project
from ssal_cli.web.background.supervisor import Supervisor
from ssal_cli.web.server import serve
from ssal_cli.web.workbench import Workbench

FEW_UNSEEN, LONGEST_WAIT_SECONDS = 3000, 30
"""When the user stops, the model waits for this many images that are not yet embedded, for this long."""


def label_on_page(
    project: Project,
    port: int | None,
    browser: bool,
    new_classes: Sequence[str] = (),
    overrides: SettingValues | None = None,
) -> Labelled:
    """Serve the page until the user stops it, and report what has changed meanwhile."""
    state = project.state
    if state.side is None:
        raise UsageError(
            "There are no images to show. Fill in the batch's label column, then run `ssal label FILE`."
        )
    project.require_writable()
    labels, classes, skipped = state.labels | state.audit_labels, state.classes.names, set(state.skipped)
    if new_classes:
        add_classes(project, new_classes)
    os.environ["PYTHONSAFEPATH"] = "1"  # So that a new process imports nothing from the working folder.
    background = Supervisor(project.folder, overrides or {})
    try:
        background.start()
        serve(Workbench(Project(project.folder), background), port, browser)
        with suppress(KeyboardInterrupt):
            _keep_model(project, background)
    finally:
        background.stop()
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
    result = standing(project, changes)
    if result["next"].startswith("ssal select"):  # The page picks its own images.
        result["next"] = "ssal label"
    return result


def _keep_model(project: Project, background: Supervisor) -> None:
    """So that `predict`, `export` and `report` need no `train`. Whoever trains in another way goes on so."""
    project.refresh()
    state = project.state
    trained_otherwise = state.model and not state.model.training.settings.get("closed_form")
    if trained_otherwise or not state.trainable:
        return
    if not state.model_is_current:
        _wait_for_last_images(project, background)
    try:
        background.ask("store")
    except SsalError as error:
        if not state.model_is_current:
            note(f"The labels are saved, and `ssal train` makes a model of them. {error}")


def _wait_for_last_images(project: Project, background: Supervisor) -> None:
    def unseen() -> int:
        project.refresh()
        seen = len(background.outlook.ids) if background.outlook else 0
        return project.state.count("pool") + project.state.waiting - seen

    if 0 < unseen() <= FEW_UNSEEN:
        note("Reading the last images for the model. The labels are saved, and Ctrl-C leaves without it.")
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while unseen() > 0 and not background.failures and time.monotonic() < deadline:
            time.sleep(0.1)
