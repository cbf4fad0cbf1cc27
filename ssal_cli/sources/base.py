"""What every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG

import numpy as np

from ssal_cli.sources.decode import Stored, UnreadableImage

MAX_FILE_BYTES = 1 << 30
TEST_SPLITS = ("test", "validation", "valid", "val")
"""In order of preference."""
UNSUPPORTED_KINDS = {
    "camera RAW": ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .raf .orf .rw2 .pef .srw .x3f .3fr .iiq .raw",
    "JPEG XL": ".jxl",
    "JPEG XR": ".jxr .wdp",
    "DICOM": ".dcm .dicom",
    "NIfTI": ".nii .nii.gz",
    "FITS": ".fits .fts",
    "OpenEXR and Radiance": ".exr .hdr",
    "microscope and slide": ".czi .nd2 .lif .lsm .oib .svs .ndpi .mrxs",
    "vector": ".svg .eps .wmf .emf",
    "GIMP and Krita": ".xcf .kra",
}
UNSUPPORTED = {suffix: kind for kind, suffixes in UNSUPPORTED_KINDS.items() for suffix in suffixes.split()}
"""Refused by their suffix, because many are TIFFs inside, of which only a thumbnail would be read."""


@dataclass
class Split:
    """Images by name, with the labels that the source gives them."""

    names: list[str]
    read: Callable[[str], Stored]
    labels: list[str | None]
    root: Path | None = None
    """The folder that the names are relative to, where they name files."""
    archive: Path | None = None
    """The zip file that holds them, where they came from memory."""
    typed: bool = False
    """Whether the labels were typed into cells, so that `Fox` and `fox` mean one class."""


@dataclass
class Source:
    pool: Split
    test: Split | None = None
    classes: list[str] = field(default_factory=list)
    """The source's own order of classes, where it has one."""


def read_file(root: Path, name: str) -> bytes:
    """An image file's bytes. Raises UnreadableImage."""
    if name.lower().endswith(tuple(UNSUPPORTED)):
        kind = next(kind for suffix, kind in UNSUPPORTED.items() if name.lower().endswith(suffix))
        raise UnreadableImage(f"{kind} files are not supported; convert it to JPEG, PNG or TIFF")
    try:
        status = (root / name).stat()
        if not S_ISREG(status.st_mode):
            raise UnreadableImage("it is not a file")
        if status.st_size > MAX_FILE_BYTES:
            raise UnreadableImage(f"the file is over {MAX_FILE_BYTES >> 30} GiB")
        return (root / name).read_bytes()
    except OSError as error:
        raise UnreadableImage(error.strerror) from None


def file_split(root: Path, names: list[str], labels: list[str | None]) -> Split:
    return Split(names, lambda name: read_file(root, name), labels, root)


def packed_split(title: str, read_row: Callable[[int], Stored], labels: list[str | None]) -> Split:
    """Images without files of their own are named by split and row."""
    names = [f"{title}/{row}" for row in range(len(labels))]
    return Split(names, lambda name: read_row(int(name.rpartition("/")[2])), labels)


def array_split(title: str, pixels: np.ndarray, labels: list[str | None]) -> Split:
    return packed_split(title, pixels.__getitem__, labels)
