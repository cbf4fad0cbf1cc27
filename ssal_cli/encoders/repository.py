"""A model's files, in a folder or on the Hugging Face hub."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders import hub
from ssal_cli.encoders.hub import HubFile


@dataclass(frozen=True)
class Repository:
    name: str

    def find(self, file: str) -> Path | None:
        """It is downloaded if need be. None if there is no such file."""
        if not self._is_folder:
            return HubFile(self.name, file).find()
        path = Path(self.name, file)
        return path if path.is_file() else None

    def first_of(self, *files: str) -> Path:
        """One of several files that hold the same."""
        if not self._is_folder:
            return hub.first_of(*(HubFile(self.name, file) for file in files))
        if path := next(filter(None, map(self.find, files)), None):
            return path
        raise UsageError(f"{self.name} has no {' or '.join(files)}.")

    def config(self, file: str) -> dict[str, Any]:
        """A JSON file's object, which is empty if there is no such file."""
        path = self.find(file)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise UsageError(f"{path} is not a JSON object: {error}") from None

    def missing_bytes(self, *files: str) -> int | None:
        """0 if one of the files is here. The size of a download is not known."""
        return 0 if self._is_folder or any(HubFile(self.name, file).cached() for file in files) else None

    @property
    def _is_folder(self) -> bool:
        path = Path(self.name)
        if path.is_absolute() and not path.is_dir():
            raise UsageError(f"There is no folder {path}.")
        return path.is_dir()


def library(module: str, extra: str, model: str) -> ModuleType:
    """One that comes only with an extra of ssal."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UsageError(f"{model} needs {module} ({error}). Run: pip install 'ssal[{extra}]'") from None
