"""Finding a method, strategy or encoder by name: ssal's own, an installed package's, or `module:Name`."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ssal_cli.common.errors import UsageError, unknown

ADDRESS = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


class Registry:
    """The names of one kind of thing. Listing them imports none of their code."""

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str]) -> None:
        """`built_in` maps names to addresses. `group` is the entry point through which packages add more."""
        self.kind, self._group, self._built_in = kind, group, built_in
        self._lent: dict[str, type] = {}

    def names(self) -> list[str]:
        return list(self._addresses())

    def __contains__(self, name: str) -> bool:
        return bool(ADDRESS.fullmatch(name)) or name in self._addresses()

    def name_of(self, chosen: str | type) -> str:
        """A name that `load` takes. That of a class works in this process even if it cannot be imported."""
        if isinstance(chosen, str):
            return chosen
        if not isinstance(chosen, type):
            raise UsageError(f"A {self.kind} is given as a name or a class, not as {chosen!r:.80}.")
        address = f"{chosen.__module__}:{chosen.__name__}"
        self._lent[address] = chosen
        return address

    def load(self, name: str) -> Any:
        if name in self._lent:
            return self._lent[name]
        if name in self._built_in:
            return resolve_name(self._built_in[name])
        if name not in self:
            raise unknown(self.kind, name, self.names())
        try:
            with _importing_from(Path.cwd()):
                return resolve_name(self._addresses().get(name, name))
        except (ImportError, AttributeError, SyntaxError) as error:
            raise UsageError(
                f"Cannot load the {self.kind} {name!r}: {error}. Install its package, or run ssal in the "
                "folder that holds the module."
            ) from None

    def _addresses(self) -> dict[str, str]:
        """A package cannot replace a built-in name, which would change what published results mean."""
        installed = {point.name: point.value for point in entry_points(group=self._group)}
        return {**self._built_in, **installed, **self._built_in}


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """The `ssal` program, unlike `python -m`, does not have the working folder on its path."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
