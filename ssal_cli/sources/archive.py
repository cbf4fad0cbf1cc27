"""Images that came from memory, kept as a zip file of lossless image files."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from PIL import Image

from ssal_cli.common.errors import SsalError
from ssal_cli.common.files import written_aside
from ssal_cli.sources.decode import Stored


def write_archive(path: Path, title: str, images: Iterable[Stored]) -> None:
    """Each is named by the title and its row."""
    with written_aside(path) as aside, ZipFile(aside, "w") as archive:
        for row, image in enumerate(images):
            archive.writestr(f"{title}/{row}", _as_png(image) if isinstance(image, np.ndarray) else image)


def archive_reader(path: Path) -> Callable[[str], bytes]:
    """Gives an image by its name, in any thread."""
    damaged = SsalError(f"{path} is damaged or missing. Restore it from a copy.")
    try:
        archive = ZipFile(path)
    except (BadZipFile, OSError):
        raise damaged from None

    def read(name: str) -> bytes:
        try:
            return archive.read(name)
        except (BadZipFile, EOFError, KeyError):
            raise damaged from None

    return read


def _as_png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()
