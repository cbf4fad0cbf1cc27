"""A batch, to be labelled in another tool."""

from itertools import count
from pathlib import Path
from typing import TypedDict

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import track
from ssal_cli.ingest.files import faulty_files
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.labels import tools
from ssal_cli.labels.answer import sent_name
from ssal_cli.project.store import Project
from ssal_cli.sources.preview import LARGE, preview
from ssal_cli.workspace.batch import require_pending
from ssal_cli.workspace.folders import filled_aside
from ssal_cli.workspace.saved import suggestions

TOOLS = {
    "label-studio": (tools.label_studio, tools.label_studio_steps),
    "cvat": (tools.cvat, tools.cvat_steps),
}


class Sent(TypedDict):
    tool: str
    out: str
    ids: list[int]
    steps: list[str]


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
    with filled_aside(project, out) as folder, track("Writing images", len(ids)) as advance:
        (folder / tools.IMAGES).mkdir()
        for image, row in zip(ids, images.rows_of(ids).tolist(), strict=True):
            names[image] = sent_name(image, int(images.pixel_digests[row]))
            (folder / tools.IMAGES / names[image]).write_bytes(preview(images.read(row), LARGE, white))
            advance()
        for name, content in files(names, state.classes.names, suggestions(project, ids)).items():
            (folder / name).write_bytes(content)
    return {"tool": tool, "out": str(out), "ids": ids, "steps": steps(out)}
