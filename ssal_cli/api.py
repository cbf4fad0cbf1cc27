"""The commands as Python calls. Each returns what the command prints with `--json`.

A call imports what it needs when it runs, so that light ones never load torch.
"""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ssal_cli import methods, strategies
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.settings import flatten
from ssal_cli.project import store

__all__ = ["Project", "SsalError", "UsageError", "compare", "init", "report"]

Location = str | PathLike[str]
Result = dict[str, Any]


class Project:
    """A project's folder. Every call reads it afresh, so calls and commands can take turns.

    `settings` are those of `--set`, as keywords: `steps=100`, `realign={"queue": 5}`, or with dotted keys.
    """

    def __init__(self, folder: Location) -> None:
        self.folder = store.Project(Path(folder)).folder

    def status(self) -> Result:
        from ssal_cli.commands.status import status

        return status(self._open())

    def add(self, path: Location) -> Result:
        from ssal_cli.commands.add import add

        return add(self._open(), _path(path))

    def train(self, **settings: Any) -> Result:
        from ssal_cli.commands.train import train

        return train(self._open(), flatten(settings))

    def select(
        self, budget: int, strategy: str = strategies.DEFAULT, *, replace: bool = False, **settings: Any
    ) -> Result:
        from ssal_cli.commands.select import select

        return select(self._open(), budget, flatten(settings) | {"strategy": strategy}, replace)

    def label(self, file: Location | None = None, *, new_classes: Sequence[str] = ()) -> Result:
        """From a file, or in a simulation the batch's hidden labels."""
        from ssal_cli.commands.label import ask_oracle, import_labels

        project = self._open()
        if file is not None:
            return import_labels(project, _path(file), new_classes)
        if not project.state.simulation:
            raise UsageError("Pass a label file, or run `ssal label` for the labelling page.")
        return ask_oracle(project)

    def evaluate(self, *, device: str = "auto") -> Result:
        from ssal_cli.commands.evaluate import evaluate

        return evaluate(self._open(), device)

    def run(self, rounds: int, budget: int, strategy: str = strategies.DEFAULT, **settings: Any) -> Result:
        from ssal_cli.commands.run import run

        return run(self._open(), rounds, budget, flatten(settings) | {"strategy": strategy})

    def predict(self, out: Location, path: Location | None = None, *, device: str = "auto") -> Result:
        from ssal_cli.commands.predict import predict

        return predict(self._open(), _path(path) if path else None, _path(out), device)

    def export(self, out: Location) -> Result:
        from ssal_cli.commands.export import export_model

        return export_model(self._open(), _path(out))

    def _open(self) -> store.Project:
        return store.Project(self.folder)


def init(
    source: Location,
    project: Location,
    *,
    per_class: int | None = None,
    test: Location | None = None,
    labels: Location | None = None,
    classes: Sequence[str] = (),
    pool_size: int | None = None,
    seed: int = 0,
    hold_out: Sequence[str] = (),
) -> Project:
    from ssal_cli.commands.init import init

    scored_on, known = fspath(test) if test else None, _path(labels) if labels else None
    init(_path(project), fspath(source), per_class, scored_on, known, classes, pool_size, seed, hold_out)
    return Project(project)


def compare(
    source: Location,
    out: Location,
    *,
    rounds: int,
    budget: int,
    seeds: Sequence[int],
    ssl: str | Sequence[str] = methods.DEFAULT,
    strategy: str | Sequence[str] = strategies.DEFAULT,
    fa: bool = False,
    vary: Mapping[str, Sequence[Any]] = {},
    per_class: int = 1,
    pool_size: int | None = None,
    shard: tuple[int, int] = (0, 1),
    **settings: Any,
) -> Result:
    from ssal_cli.commands.compare import Protocol, arms_of, compare

    protocol = Protocol(fspath(source), per_class, pool_size, rounds, budget, flatten(settings))
    return compare(_path(out), protocol, arms_of(_names(ssl), fa, _names(strategy), vary), seeds, shard)


def report(folder: Location, out: Location, *, device: str = "auto") -> Result:
    """`folder` is a project's or a comparison's."""
    from ssal_cli.commands.report import report

    return report(_path(folder), _path(out), device)


def _path(location: Location) -> Path:
    return Path(location).expanduser()


def _names(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
