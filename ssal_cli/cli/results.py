"""`predict` and `export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Device, Json, ProjectFolder
from ssal_cli.cli.output import show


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
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Write the model for use without ssal, or the labelled images as class folders."""
    from ssal_cli.project.store import Project

    opened = Project(project)
    if kind is Format.folders:
        from ssal_cli.commands.send import export_folders

        result = export_folders(opened, out.expanduser())
        show(result, as_json, "Copied {images:,} images to {out}".format(**result))
        return
    opened.current_model()

    from ssal_cli.commands.export import export_model

    result = export_model(opened, out.expanduser(), kind.value if kind else None)
    show(result, as_json, f"Wrote {result['out']}: {', '.join(result['files'])}")
