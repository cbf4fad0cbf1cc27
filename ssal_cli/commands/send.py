"""Copies of images for other tools: a batch to label elsewhere, or the labelled ones in class folders."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import writing_to
from ssal_cli.common.progress import track
from ssal_cli.ingest.files import faulty_files, require_free_folder
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.labels import tools
from ssal_cli.labels.finder import sent_name
from ssal_cli.labels.names import folder_name
from ssal_cli.project.store import Project
from ssal_cli.sources.decode import Stored, open_image, to_rgb
from ssal_cli.sources.preview import LARGE, preview
from ssal_cli.workspace.batch import require_pending
from ssal_cli.workspace.saved import suggestions

TOOLS = {
    "label-studio": (tools.label_studio, tools.label_studio_steps),
    "cvat": (tools.cvat, tools.cvat_steps),
}
NAME_BYTES = 200


class Sent(TypedDict):
    tool: str
    out: str
    ids: list[int]
    steps: list[str]


class Copied(TypedDict):
    out: str
    format: str
    images: int


def send(project: Project, tool: str, out: Path | None) -> Sent:
    state, images, white = project.state, project.images, decoding_of(project.state).white
    pending = require_pending(project)
    if not state.classes:
        raise UsageError(f"{tool} needs the classes beforehand. Run `ssal classes add NAME...` first.")
    if out is None:
        stem = project.round_folder(state.round) / tool
        out = next(each for number in count(1) if not (each := Path(f"{stem}-{number}")).exists())
    out, faulty = out.expanduser().absolute(), set(faulty_files(project))
    ids = [image for image in pending if image not in faulty]
    names, (files, steps) = {}, TOOLS[tool]
    with _filled_aside(project, out) as folder, track("Writing images", len(ids)) as advance:
        (folder / tools.IMAGES).mkdir()
        for image, row in zip(ids, images.rows_of(ids).tolist(), strict=True):
            names[image] = sent_name(image, int(images.digests[row]))
            (folder / tools.IMAGES / names[image]).write_bytes(preview(images.read(row), LARGE, white))
            advance()
        for name, content in files(names, state.classes.names, suggestions(project, ids)).items():
            (folder / name).write_bytes(content)
    return {"tool": tool, "out": str(out), "ids": ids, "steps": steps(out)}


def export_folders(project: Project, out: Path) -> Copied:
    """The files as they are, each under its id and its own name."""
    state, images = project.state, project.images
    decoding_of(state)
    ids = sorted({*state.labels, *state.audit_labels} - set(faulty_files(project)))
    if not ids:
        raise UsageError("No image has a label yet.")
    with _filled_aside(project, out) as folder, track("Copying images", len(ids)) as advance:
        for image, row in zip(ids, images.rows_of(ids).tolist(), strict=True):
            stored, name = images.read(row), Path(images.paths[row]).name
            if not (isinstance(stored, bytes) and images.file(row)):
                name, stored = f"{name}.png", _as_png(stored, state.white)
            name = name if len(name.encode(errors="replace")) < NAME_BYTES else f"image{Path(name).suffix}"
            target = folder / folder_name(state.label_of(image) or "") / f"{image:06}-{name}"
            target.parent.mkdir(exist_ok=True)
            target.write_bytes(stored)
            advance()
    return {"out": str(out.absolute()), "format": "folders", "images": len(ids)}


def _as_png(stored: Stored, white: float) -> bytes:
    file = io.BytesIO()
    picture = open_image(stored)
    to_rgb(picture, max(picture.size), white).save(file, "PNG")
    return file.getvalue()


@contextmanager
def _filled_aside(project: Project, out: Path) -> Iterator[Path]:
    """The folder appears whole or not at all."""
    require_free_folder(project, out)
    out = out.resolve()
    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".ssal-", dir=out.parent) as aside:
            folder = Path(aside, "new")
            folder.mkdir()
            yield folder
            folder.replace(out)
