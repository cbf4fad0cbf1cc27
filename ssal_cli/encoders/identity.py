"""What tells one set of weights from another: their content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING

import numpy as np

from ssal_cli.common.cache import remembered_array
from ssal_cli.common.errors import UsageError

if TYPE_CHECKING:
    from torch import nn

DIGITS = 16
REMEMBER_FROM = 1 << 24
"""Bytes. A smaller file is hashed in milliseconds."""


def text_identity(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:DIGITS]


def file_identity(path: Path) -> str:
    """The start of the file's SHA-256. A large file is read again only once it has been touched."""
    if not path.is_file():
        raise UsageError(f"There is no weights file {path}.")

    def digest() -> np.ndarray:
        with path.open("rb") as file:
            return np.array(hashlib.file_digest(file, "sha256").hexdigest()[:DIGITS])

    status = path.stat()
    if status.st_size < REMEMBER_FROM:
        return str(digest())
    stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return str(remembered_array(f"encoders/file-{text_identity(stamp)}.npz", digest))


def joint_identity(identities: Iterable[str]) -> str:
    """Of weights that lie in several files."""
    first, *others = identities
    return text_identity(" ".join([first, *others])) if others else first


def module_identity(module: "nn.Module") -> str:
    """Of its tensors, its layers' plain attributes and their methods, so that edited code counts as new."""
    import torch

    digest = hashlib.sha256()
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        digest.update(f"{name} {tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    for layer in module.modules():
        settings = {
            name: each for name, each in vars(layer).items() if name != "training" and _is_plain(each)
        }
        digest.update(f"{type(layer).__qualname__} {sorted(settings.items())}".encode())
    for kind in dict.fromkeys(kind for layer in module.modules() for kind in type(layer).__mro__):
        if not kind.__module__.startswith(("torch.", "ssal_cli.")):
            for code in (each.__code__ for each in vars(kind).values() if isinstance(each, FunctionType)):
                digest.update(
                    code.co_code + repr([code.co_names, *filter(_is_plain, code.co_consts)]).encode()
                )
    return digest.hexdigest()[:DIGITS]


def _is_plain(value: object) -> bool:
    """Whether its `repr` is the same in every process."""
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | None)
