"""`predict` and `export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Device, Json, ProjectFolder
from ssal_cli.cli.output import show
from ssal_cli.common.errors import UsageError
from ssal_cli.goal.wording import describe_goal

if TYPE_CHECKING:
    from ssal_cli.project.store import Project


def predict(
    out: Annotated[
        Path,
        Option(metavar="FILE.csv", help="Where to write the labels. It replaces only earlier predictions."),
    ],
    path: Annotated[
        Path | None, Argument(help="A folder, a CSV of paths or one image. By default, the project's images.")
    ] = None,
    device: Device = None,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Label the pool, or a new folder, with the model.

    The columns are id, path, label, confidence and source, which is `given` or `predicted`.
    """
    from ssal_cli.project.store import Project

    opened = Project(project)
    if opened.state.model is None:
        opened.current_model()

    from ssal_cli.commands.predict import predict

    result = predict(opened, path and path.expanduser(), out.expanduser(), device or "auto")
    show(result, as_json, "Wrote {images:,} labels, {given:,} of them given, to {out}".format(**result))


class Format(StrEnum):
    onnx = "onnx"
    safetensors = "safetensors"
    folders = "folders"


def export(
    out: Annotated[Path, Option(metavar="PATH", help="A folder, or one .onnx or .safetensors file.")],
    kind: Annotated[
        Format | None,
        Option("--format", help="By default, the model in both forms. `folders` copies the labelled images."),
    ] = None,
    predicted: Annotated[
        bool,
        Option("--predicted", help="With `folders`: the whole pool, sorted by given and predicted labels."),
    ] = False,
    links: Annotated[
        bool, Option("--links", help="With `folders`: symbolic links instead of copies.")
    ] = False,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Write the model for use without ssal, or the images in class folders.

    With --predicted the class folders lie in `given`, `predicted`, `doubtful` (a confidence under 0.8) and
    `foreign` (like none of the classes), and sorted.csv lists every file.
    """
    from ssal_cli.project.store import Project

    if (predicted or links) and kind is not Format.folders:
        raise UsageError("--predicted and --links go with --format folders.")
    opened = Project(project)
    if kind is Format.folders:
        _export_folders(opened, out.expanduser(), predicted, links, as_json)
        return
    opened.current_model()

    from ssal_cli.commands.export import export_model

    result = export_model(opened, out.expanduser(), kind.value if kind else None)
    show(result, as_json, f"Wrote {result['out']}: {', '.join(result['files'])}")


def _export_folders(project: "Project", out: Path, predicted: bool, links: bool, as_json: bool) -> None:
    from ssal_cli.commands.sort import export_given, export_sorted

    verb = "Linked" if links else "Copied"
    if not predicted:
        copied = export_given(project, out, links)
        show(copied, as_json, f"{verb} {copied['images']:,} images to {copied['out']}")
        return
    result = export_sorted(project, out, links)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in result["counts"].items())
    goal = describe_goal(result["pool_accuracy"]) if "pool_accuracy" in result else []
    show(result, as_json, f"{verb} {result['images']:,} images to {result['out']}: {counts}.", *goal)
