"""Labels that training and selection must never see: the pool's in a simulation, and the test set's.

Only `init`, the oracle and `evaluate` import this module, which a test enforces.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ssal_cli.project.hdf5 import read_texts, write_arrays


def hide(folder: Path, role: str, labels: Sequence[str]) -> None:
    """One label for each row of the catalog."""
    write_arrays(folder / "hidden" / f"{role}.h5", {"labels": labels})


def reveal(folder: Path, role: str, former: Mapping[str, str]) -> list[str]:
    """`former` leads from the names of renamed and merged classes to today's."""
    return [former.get(name, name) for name in read_texts(folder / "hidden" / f"{role}.h5", "labels")]
