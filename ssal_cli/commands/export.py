"""Writing the model for use without ssal."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TypedDict

from ssal_cli.classifier import prediction, seal
from ssal_cli.classifier.export import Export
from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import written_aside
from ssal_cli.learner import head
from ssal_cli.project.store import Project
from ssal_cli.sources import decode
from ssal_cli.workspace.predictions import load_classifier

KINDS = ("onnx", "safetensors")
CONFIG = "config.json"
SCRIPTS = (
    Path(__file__).parents[1] / "standalone/classify.py",
    *(Path(str(module.__file__)) for module in (decode, prediction, head)),
)
"""The very code that ssal runs, so that an export cannot come to other answers."""
FILES = {CONFIG, *(script.name for script in SCRIPTS), *(f"model.{kind}" for kind in KINDS)}


class Exported(TypedDict):
    out: str
    files: list[str]
    classes: list[str]


def export_model(project: Project, out: Path, kind: str | None = None) -> Exported:
    """To a folder, or to the one file that `out` names by its suffix."""
    model, suffix = project.current_model(), out.suffix[1:].lower()
    single = suffix in KINDS
    if single and kind not in (None, suffix):
        raise UsageError(f"--format {kind} does not go with the name {out.name}.")
    if out.resolve().is_relative_to((project.folder / "rounds").resolve()):
        raise UsageError(f"{out} is among the project's own files. Choose another --out.")
    _earlier_export(out, single)
    export = Export(load_classifier(project, model), model.round, {"seal": seal.BLANK})
    writers = {"onnx": export.onnx, "safetensors": export.safetensors}
    if single:
        files = {out: writers[suffix]()}
    else:
        files = {out / CONFIG: json.dumps(export.config | {"seal": seal.BLANK}, indent=2).encode()}
        kinds = [kind] if kind else KINDS if export.has_tensors else ["onnx"]
        files |= {out / f"model.{each}": writers[each]() for each in kinds}
        if project.state.has_images:
            files |= {out / each.name: each.read_bytes() + f"\n# {seal.BLANK}\n".encode() for each in SCRIPTS}

    # All is written before anything is replaced, so that a full disk spares an earlier export.
    earlier = _earlier_export(out, single)  # Again, since tracing may have taken a minute.
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(written_aside(path)).write_bytes(seal.sealed(content))
        for path in () if single else earlier:  # A kill must not leave its model beside the new classes.
            path.unlink()
    return Exported(
        out=str(out.absolute()), files=[path.name for path in files], classes=export.config["classes"]
    )


def _earlier_export(out: Path, single: bool) -> list[Path]:
    """The files that this export would replace. Anything else in their place may be someone's work."""
    if not out.exists():
        return []
    files = sorted(set(out.glob("[!.]*")) - {out / "__pycache__"}) if out.is_dir() and not single else [out]
    for file in files:
        fits = file.is_file() and (single or (file != out and file.name in FILES))
        if not (fits and (file.stat().st_size == 0 or seal.is_intact(file.read_bytes()))):
            raise UsageError(
                f"{out} exists, and is neither empty nor an unchanged earlier export: see {file.name}. "
                "Choose another --out, or delete it."
            )
    return files
