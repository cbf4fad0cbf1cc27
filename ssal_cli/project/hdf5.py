"""HDF5 files that are written once, aside, and then only read."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np

from ssal_cli.common.errors import SsalError
from ssal_cli.common.files import written_aside
from ssal_cli.project.change import FORMAT

CHUNK_BYTES = 1 << 20
WRITING = {"libver": ("v110", "v110"), "rdcc_nbytes": 0}
"""HDF5 1.10's layout has checksums on its metadata. Chunks left in a cache crash the close on a full disk."""
RESTORE = "Restore it from a copy."
FEW_ROWS = 2000
"""Up to here, picking rows in the file beats reading all of it."""


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray | Sequence[str]]) -> None:
    # Through a Python file: HDF5's own driver can crash the process when it closes a file on a full disk.
    with written_aside(path) as aside, aside.open("w+b") as raw, h5py.File(raw, "w", **WRITING) as file:
        file.attrs["format_version"] = FORMAT
        for name, values in arrays.items():
            if not isinstance(values, np.ndarray):
                texts = np.array([text.encode(errors="surrogateescape") for text in values], bytes)
                values = texts.astype(h5py.string_dtype(length=texts.itemsize))
            rows = min(len(values), max(1, CHUNK_BYTES * len(values) // max(1, values.nbytes)))
            options = {"chunks": (rows, *values.shape[1:]), "fletcher32": True} if values.size else {}
            if values.size and values.dtype.kind == "S":
                options["compression"] = "gzip"
            file.create_dataset(name, data=values, **options)


@contextmanager
def _opened(path: Path, remedy: str, handle: BinaryIO | None) -> Iterator[h5py.File]:
    try:
        # No locking: nobody writes to a published file, and some cluster file systems have no locks.
        with h5py.File(handle or path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        fault = f"damaged ({error})" if path.exists() else "missing"
        raise SsalError(f"{path} is {fault}. {remedy}") from None


def array_names(path: Path, remedy: str = RESTORE, handle: BinaryIO | None = None) -> list[str]:
    with _opened(path, remedy, handle) as file:
        names: list[str] = []
        file.visit(names.append)
        return [name for name in names if isinstance(file[name], h5py.Dataset)]


def read_array(
    path: Path,
    name: str,
    remedy: str = RESTORE,
    rows: np.ndarray | None = None,
    handle: BinaryIO | None = None,
) -> np.ndarray:
    """`rows` must ascend. `handle` is the file, where it is open already."""
    with _opened(path, remedy, handle) as file:
        if rows is None:
            return file[name][()]
        return file[name][rows] if 0 < len(rows) <= FEW_ROWS else file[name][()][rows]


def read_texts(path: Path, name: str) -> list[str]:
    return texts_of(read_array(path, name))


def texts_of(stored: np.ndarray) -> list[str]:
    return [text.decode(errors="surrogateescape") for text in stored.tolist()]
