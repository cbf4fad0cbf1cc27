"""`label`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ssal_cli.cli import options
from ssal_cli.cli.goal import progress_lines
from ssal_cli.cli.options import DEFAULT_PROJECT, Json, ProjectFolder
from ssal_cli.cli.output import show
from ssal_cli.common.errors import UsageError

if TYPE_CHECKING:
    from ssal_cli.project.change import SettingValues
    from ssal_cli.project.store import Project

NOT_THE_SOURCE = (
    "The folder was read as labels for the project {}. To label its images instead, run "
    "`ssal add FOLDER` first, or choose another --project."
)


def label(
    file: Annotated[
        Path | None,
        Argument(help="A folder of images to label, or labels to import: CSV, JSON, XML or class folders."),
    ] = None,
    new_class: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Accept this new class even if it looks like a typo. Repeatable."),
    ] = None,
    as_labels: Annotated[
        bool, Option("--import", help="Take the subfolders of the project's own folder for classes.")
    ] = False,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="The page's port. By default 8765, or any free one."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    image_size: options.ImageSize = None,
    device: options.Device = None,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Label a folder of images on the labelling page, or import labels.

    `ssal label FOLDER` makes the project if there is none, and serves the page until Ctrl-C. Later, the
    folder may be left out. In a simulation it reveals the pending batch's hidden labels instead.

    Any other file or folder holds labels. It is imported whole or not at all, and importing it again changes
    nothing.
    """
    from ssal_cli.commands.label import ask_oracle, import_labels
    from ssal_cli.project.store import Project

    given = {
        "preset": preset,
        "backbone": backbone,
        "weights": weights,
        "image_size": image_size,
        "device": device,
    }
    overrides: SettingValues = {name: value for name, value in given.items() if value is not None}
    if overrides:
        _require_valid(overrides)
    opened = Project(project) if as_labels else _open_or_start(project, file)
    if file and (as_labels or opened.state.simulation or not _is_source(file, opened.state.source)):
        try:
            result = import_labels(opened, file, new_class or [])
        except UsageError as error:
            if file.is_dir() and not as_labels:
                raise UsageError(f"{error}\n{NOT_THE_SOURCE.format(project)}") from None
            raise
    elif opened.state.simulation:
        result = ask_oracle(opened)
    else:
        from ssal_cli.web.session import label_on_page

        result = label_on_page(opened, port, browser, new_class or [], overrides)
    lines = [
        "Added {added:,} labels and changed {changed:,}: {labeled:,} in all, {pending:,} pending.".format(
            **result
        )
    ]
    if result["audited"]:
        lines.append(f"{result['audited']:,} more labels are kept for scoring.")
    if result["skipped"]:
        lines.append(f"Skipped {len(result['skipped']):,} images. `ssal status --files` lists them.")
    if result["new_classes"]:
        lines.append(f"New classes: {', '.join(result['new_classes'])}")
    show(result, as_json, *lines, *progress_lines(result))


def _open_or_start(project: Path, file: Path | None) -> "Project":
    from ssal_cli.project.store import Project
    from ssal_cli.sources.folders import PROJECT_MARKER

    if file and file.expanduser().is_dir() and not (project.expanduser() / PROJECT_MARKER).exists():
        from ssal_cli.commands.init import start

        return start(project.expanduser(), str(file.expanduser().absolute()))
    return Project(project)


def _is_source(file: Path, source: str) -> bool:
    return file.expanduser().is_dir() and file.expanduser().resolve() == Path(source).resolve()


def _require_valid(overrides: "SettingValues") -> None:
    """Now, since the page's background would find the mistake only after the project is made."""
    from ssal_cli.compute.devices import pick_device
    from ssal_cli.config.resolve import resolve

    pick_device(resolve(overrides).device)
