"""Writing the model for use without ssal."""

import hashlib
import json
import mmap
from contextlib import ExitStack
from pathlib import Path
from typing import TypedDict

from ssal_cli.classifier.export import Export
from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import written_aside
from ssal_cli.project.store import Project
from ssal_cli.sources import decode
from ssal_cli.workspace.predictions import load_classifier

KINDS = ("onnx", "safetensors")
CONFIG = "config.json"
SCRIPTS = (Path(__file__).parents[1] / "standalone/classify.py", Path(decode.__file__))
FILES = {CONFIG, "__pycache__", *(script.name for script in SCRIPTS), *(f"model.{kind}" for kind in KINDS)}
MARK = b"ssal_version"
"""In the config, and so in the metadata of every model file that ssal writes."""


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
    if not (_is_own_file(out) if single else _is_own_folder(out)):
        raise UsageError(
            f"{out} exists, and is neither empty nor an unchanged earlier export. Choose another --out."
        )
    classifier = load_classifier(project, model)
    export = Export(classifier, model.round)
    writers = {"onnx": export.onnx, "safetensors": export.safetensors}
    if single:
        files = {out: writers[suffix]()}
    else:
        files = {out / f"model.{each}": writers[each]() for each in ([kind] if kind else KINDS)}
        if classifier.description.images:
            files |= {out / script.name: script.read_bytes() for script in SCRIPTS}
        digests = {path.name: hashlib.sha256(content).hexdigest() for path, content in files.items()}
        files = {out / CONFIG: json.dumps(export.config | {"sha256": digests}, indent=2).encode()} | files
    # All is written before anything is replaced, so that a full disk spares an earlier export. The stack
    # unwinds in reverse, so the config, which marks the folder as an export, takes its place first.
    with ExitStack() as stack:
        for path in reversed(files):
            stack.enter_context(written_aside(path)).write_bytes(files[path])
        if not single:  # An earlier export's files must not stay beside this one's config.
            for name in FILES - {CONFIG, "__pycache__"}:
                (out / name).unlink(missing_ok=True)
    return Exported(out=str(out.absolute()), files=[path.name for path in files], classes=classifier.classes)


def _is_own_file(path: Path) -> bool:
    """A file that is missing or empty counts, since nothing is lost with it."""
    if not path.is_file():
        return not path.exists()
    if not path.stat().st_size:
        return True
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(MARK) >= 0


def _is_own_folder(folder: Path) -> bool:
    names = {path.name for path in folder.glob("[!.]*")}
    if not names:
        return not folder.is_file()
    if not (CONFIG in names and names <= FILES and _is_own_file(folder / CONFIG)):
        return False
    try:
        digests = json.loads((folder / CONFIG).read_bytes()).get("sha256", {})
    except ValueError:
        return False
    models_are_own = all(_is_own_file(folder / f"model.{kind}") for kind in KINDS)
    return models_are_own and all(
        hashlib.sha256((folder / name).read_bytes()).hexdigest() == digests[name]
        for name in names & digests.keys()
    )
