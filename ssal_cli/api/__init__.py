"""The commands as Python calls. Each returns what the command prints with `--json`.

A call imports what it needs when it runs, so that light ones never load torch.
"""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from ssal_cli import methods, strategies
from ssal_cli.api.calls import Location, Result, overrides_of, path_of, public
from ssal_cli.api.project import Embeddings, Project
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.plugins import Registry

__all__ = ["Embeddings", "Project", "SsalError", "UsageError", "compare", "init", "report"]

Choices = str | type | Sequence[str | type]


@public
def init(
    source: Any,
    project: Location,
    *,
    per_class: int | None = None,
    test: Any = None,
    labels: Any = None,
    test_labels: Any = None,
    classes: Sequence[str] = (),
    pool_size: int | None = None,
    seed: int = 0,
    hold_out: Sequence[str] = (),
) -> Project:
    """`source` is what `ssal init` takes, or features, images or a data set in memory.

    `test` and `labels` are then in memory too, and the project keeps its own copy of everything.
    """
    from ssal_cli.commands.init import init, init_from_memory

    folder = path_of(project)
    if isinstance(source, str | PathLike):
        if test_labels is not None or not all(
            isinstance(each, str | PathLike | None) for each in (test, labels)
        ):
            raise UsageError(
                "With a source on disk, test and labels are paths. `project.label` takes a dict afterwards."
            )
        scored_on, known = fspath(test) if test else None, path_of(labels) if labels else None
        init(folder, fspath(source), per_class, scored_on, known, classes, pool_size, seed, hold_out)
    elif hold_out:
        raise UsageError("hold_out names folders, and a source in memory has none. Use test.")
    else:
        init_from_memory(
            folder,
            source,
            labels,
            classes=classes,
            per_class=per_class,
            test=test,
            test_labels=test_labels,
            pool_size=pool_size,
            seed=seed,
        )
    return Project(project)


@public
def compare(
    source: Location,
    out: Location,
    *,
    rounds: int | None = None,
    budget: int,
    seeds: Sequence[int],
    ssl: Choices = methods.DEFAULT,
    strategy: Choices = strategies.DEFAULT,
    fa: bool = False,
    vary: Mapping[str, Sequence[Any]] = {},
    per_class: int = 1,
    pool_size: int | None = None,
    test: Location | None = None,
    goal: float | None = None,
    shard: tuple[int, int] = (0, 1),
    **settings: Any,
) -> Result:
    from ssal_cli.commands.compare import Protocol, arms_of, compare

    protocol = Protocol(
        fspath(source),
        per_class,
        pool_size,
        rounds,
        budget,
        overrides_of(settings, "both"),
        fspath(test) if test else None,
        goal,
    )
    return compare(
        path_of(out),
        protocol,
        arms_of(_names(ssl, methods.REGISTRY), fa, _names(strategy, strategies.REGISTRY), vary),
        seeds,
        shard,
    )


@public
def report(folder: Location, out: Location, *, device: str = "auto") -> Result:
    """`folder` is a project's or a comparison's."""
    from ssal_cli.commands.report import report

    return report(path_of(folder), path_of(out), device)


def _names(choices: Choices, registry: Registry) -> list[str]:
    return [registry.name_of(each) for each in ([choices] if isinstance(choices, str | type) else choices)]
