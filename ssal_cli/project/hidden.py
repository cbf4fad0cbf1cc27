"""Labels that training and selection must never see: the pool's in a simulation, and the test set's.

Only `init` and `workspace.truth` import this module, which a test enforces.
"""

from collections.abc import Sequence
from pathlib import Path

from ssal_cli.project.hdf5 import read_texts, write_arrays


def hide(folder: Path, role: str, labels: Sequence[str]) -> None:
    """One label for each row of the catalog."""
    write_arrays(folder / "hidden" / f"{role}.h5", {"labels": labels})


def reveal(folder: Path, role: str) -> list[str]:
    """As the source spelled them."""
    return read_texts(folder / "hidden" / f"{role}.h5", "labels")
