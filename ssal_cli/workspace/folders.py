"""New folders of a project's images."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import writing_to
from ssal_cli.common.progress import track
from ssal_cli.ingest.files import require_free_folder
from ssal_cli.project.store import Project
from ssal_cli.sources.decode import Stored, open_image, to_rgb

NAME_BYTES = 200


@contextmanager
def filled_aside(project: Project, out: Path) -> Iterator[Path]:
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


def place_images(project: Project, root: Path, subfolders: Mapping[int, Path], links: bool) -> list[Path]:
    """The files as they are, each under its id and its own name. Returns their paths below `root`."""
    images, placed = project.images, []
    for subfolder in set(subfolders.values()):
        (root / subfolder).mkdir(parents=True, exist_ok=True)
    with track("Linking images" if links else "Copying images", len(subfolders)) as advance:
        for image, row in zip(subfolders, images.rows_of(list(subfolders)).tolist(), strict=True):
            file, name = images.file(row), Path(images.paths[row]).name
            if links and not file:
                raise UsageError(f"Image {image} has no file of its own to link to. Leave out --links.")
            name = name if file else f"{name}.png"
            name = name if len(name.encode(errors="replace")) < NAME_BYTES else f"image{Path(name).suffix}"
            placed.append(subfolders[image] / f"{image:06}-{name}")
            if links and file:
                (root / placed[-1]).symlink_to(file)
            else:
                stored = images.read(row)
                if not (file and isinstance(stored, bytes)):
                    stored = _as_png(stored, project.state.white)
                (root / placed[-1]).write_bytes(stored)
            advance()
    return placed


def _as_png(stored: Stored, white: float) -> bytes:
    file = io.BytesIO()
    picture = open_image(stored)
    to_rgb(picture, max(picture.size), white).save(file, "PNG")
    return file.getvalue()
