"""The CIFAR folders that torchvision unpacks."""

import codecs
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.sources.base import Source, Split, array_split


class Layout(NamedTuple):
    folder: str
    meta: str
    train: tuple[str, ...]
    test: str
    key: str


LAYOUTS = (
    Layout(
        "cifar-10-batches-py",
        "batches.meta",
        tuple(f"data_batch_{n}" for n in "12345"),
        "test_batch",
        "label",
    ),
    Layout("cifar-100-python", "meta", ("train",), "test", "fine_label"),
)


class ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and plain containers, and nothing that could run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):
            return codecs.encode
        allowed = {
            "ndarray": np.ndarray,
            "dtype": np.dtype,
            "_reconstruct": np.empty(0).__reduce__()[0],
            "_frombuffer": np.empty(1).__reduce_ex__(5)[0],
        }
        if module.partition(".")[0] == "numpy" and name in allowed:
            return allowed[name]
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def find_cifar(root: Path) -> tuple[Path, Layout] | None:
    for layout in LAYOUTS:
        for folder in (root, root / layout.folder):
            if (folder / layout.meta).is_file() and (folder / layout.train[0]).is_file():
                return folder, layout
    return None


def read_cifar(folder: Path, layout: Layout) -> Source:
    def load(name: str) -> dict[str, Any]:
        with (folder / name).open("rb") as file:
            return ArrayUnpickler(file, encoding="latin1").load()

    def split(title: str, files: tuple[str, ...]) -> Split:
        batches = [load(name) for name in files]
        labels = [classes[index] for batch in batches for index in batch[f"{layout.key}s"]]
        pixels = np.concatenate([batch["data"] for batch in batches]).reshape(len(labels), 3, 32, 32)
        return array_split(title, pixels.transpose(0, 2, 3, 1), labels)

    try:
        classes = load(layout.meta)[f"{layout.key}_names"]
        return Source(split("train", layout.train), split("test", (layout.test,)), classes)
    except (pickle.UnpicklingError, OSError, EOFError, LookupError, TypeError, ValueError) as error:
        raise UsageError(f"{folder} is not an intact CIFAR folder: {error}.") from None
