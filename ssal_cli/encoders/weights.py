"""A safetensors file, read one tensor at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open

from ssal_cli.common.errors import SsalError


@dataclass(frozen=True)
class Weights:
    """Called with a name, it gives that tensor as a float32 array. Nothing else of the file is in memory."""

    file: Path
    blame: Callable[[Exception], SsalError] | None = None
    """Words the error of a user's file. Without it, the file is a download."""
    prefix: str = ""

    def __call__(self, name: str) -> np.ndarray:
        with self._opened() as file:
            return file.get_tensor(self.prefix + name).astype(np.float32, copy=False)

    def rows(self, name: str, rows: list[int]) -> np.ndarray:
        with self._opened() as file:
            table = file.get_slice(self.prefix + name)
            return np.concatenate([table[row : row + 1] for row in rows], dtype=np.float32)

    def names(self) -> list[str]:
        with self._opened() as file:
            names = file.keys()
        return [name.removeprefix(self.prefix) for name in names if name.startswith(self.prefix)]

    def kind(self, name: str) -> tuple[str, list[int]]:
        """The type, as safetensors names it, and the shape."""
        with self._opened() as file:
            tensor = file.get_slice(self.prefix + name)
            return tensor.get_dtype(), tensor.get_shape()

    def count(self, layers: str) -> int:
        """The length of the list of layers that has this name."""
        return len({name.partition(".")[0] for name in self.under(f"{layers}.").names()})

    def under(self, prefix: str) -> Self:
        return replace(self, prefix=self.prefix + prefix)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with safe_open(self.file, "numpy") as file:
                yield file
        except (OSError, SafetensorError, TypeError) as error:
            if self.blame:  # NumPy's TypeError is about bfloat16.
                raise self.blame(error) from None
            raise SsalError(
                f"{self.file.resolve()} is damaged ({error}). Delete it to download it again."
            ) from None
