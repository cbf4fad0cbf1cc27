"""A grid of simulations from the same starting labels."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock

from ssal_cli.errors import UsageError
from ssal_cli.files import write_file
from ssal_cli.progress import note
from ssal_cli.project.store import Project
from ssal_cli.reporting.comparison import BASELINE, Arm, summarize, to_csv, to_latex, to_markdown
from ssal_cli.sources.folders import PROJECT_MARKER
from ssal_cli.sources.locate import locate
from ssal_cli.training.resolve import resolve
from ssal_cli.workflow.init import init
from ssal_cli.workflow.run import run, split_settings


@dataclass(frozen=True)
class Protocol:
    """What all runs in one folder have in common."""

    source: str
    per_class: int
    pool_size: int | None
    rounds: int
    budget: int
    overrides: Mapping[str, Any]


def arms_of(methods: Sequence[str], with_fa: bool, strategies: Sequence[str]) -> list[Arm]:
    """Each method also runs with random selection, and supervised training is always there."""
    strategies = list(dict.fromkeys([BASELINE.strategy, *strategies]))
    arms = [Arm(*each) for each in product(methods, (False, True)[: 1 + with_fa], strategies)]
    return list(dict.fromkeys([BASELINE, *(arm for arm in arms if not (arm.fa and arm.ssl == BASELINE.ssl))]))


def compare(
    out: Path, protocol: Protocol, arms: Sequence[Arm], seeds: Sequence[int], shard: tuple[int, int] = (0, 1)
) -> dict[str, Any]:
    """Run what is missing from this shard (index, count), then tabulate all that the folder holds."""
    for arm in arms:
        resolve(split_settings(_settings(protocol, arm), arm.strategy)[0])
    _claim(out, protocol)
    families: dict[tuple[str, bool], list[Arm]] = {}
    for arm in arms:
        families.setdefault((arm.ssl, arm.fa), []).append(arm)
    # Seeds vary fastest, so that every shard gets its part of the slow families.
    for family, seed in list(product(families.values(), seeds))[shard[0] :: shard[1]]:
        _run_family(out, protocol, family, seed)

    files = {(arm, seed): _result_file(out, arm, seed) for arm in arms for seed in seeds}
    results = {key: json.loads(file.read_text()) for key, file in files.items() if file.exists()}
    rows = summarize(results)
    for suffix, render in {"csv": to_csv, "md": to_markdown, "tex": to_latex}.items():
        write_file(out / f"results.{suffix}", render(rows))
    missing = [file.stem for key, file in files.items() if key not in results]
    return {"rows": rows, "missing": missing, "out": str(out.absolute())}


def _claim(out: Path, protocol: Protocol) -> None:
    file = out / "protocol.json"
    wanted = json.loads(json.dumps(asdict(protocol) | {"source": locate(protocol.source)}))
    if not file.exists():
        write_file(file, json.dumps(wanted, indent=2).encode())
    stored = json.loads(file.read_text())
    if changed := [key for key in wanted if stored.get(key) != wanted[key]]:
        raise UsageError(
            f"{out} holds runs with {changed[0]} = {stored.get(changed[0])}. Choose another --out."
        )


def _settings(protocol: Protocol, arm: Arm) -> dict[str, Any]:
    """The supervised baseline has no method settings, so it does without them."""
    dropped = ("method.",) * (arm.ssl == BASELINE.ssl) + ("strategy.",) * (arm.strategy == BASELINE.strategy)
    kept = {key: value for key, value in protocol.overrides.items() if not key.startswith(dropped)}
    return kept | {"ssl": arm.ssl, "fa": arm.fa}


def _result_file(out: Path, arm: Arm, seed: int) -> Path:
    return out / "runs" / f"{arm.ssl}{'+fa' * arm.fa}_{arm.strategy}_seed{seed}.json"


def _run_family(out: Path, protocol: Protocol, arms: list[Arm], seed: int) -> None:
    """Arms that differ only in strategy, and so share their first model."""
    work = out / "work" / f"{arms[0].ssl}{'+fa' * arms[0].fa}_seed{seed}"
    work.parent.mkdir(exist_ok=True)
    with FileLock(f"{work}.lock"):
        for arm in arms:
            if _result_file(out, arm, seed).exists():
                continue
            note(f"Running {_result_file(out, arm, seed).stem}.")
            settings, start, own = _settings(protocol, arm), work / "start", work / arm.strategy
            if not (start / PROJECT_MARKER).exists():
                init(start, protocol.source, protocol.per_class, pool_size=protocol.pool_size, seed=seed)
            if protocol.per_class:
                run(Project(start), 0, protocol.budget, arm.strategy, settings)
            if not own.exists():
                _branch(start, own)
            project = Project(own)
            history = run(project, protocol.rounds, protocol.budget, arm.strategy, settings)["history"]
            write_file(_result_file(out, arm, seed), json.dumps(_result(project, history)).encode())
            shutil.rmtree(own)
        shutil.rmtree(work, ignore_errors=True)


def _branch(project: Path, to: Path) -> None:
    """HDF5 files are never changed, so the copy links to them."""

    def copy(source: str, target: str) -> None:
        (os.link if source.endswith(".h5") else shutil.copy)(source, target)

    aside = to.with_suffix(".partial")
    shutil.rmtree(aside, ignore_errors=True)
    shutil.copytree(project, aside, copy_function=copy).rename(to)


def _result(project: Project, history: list[dict[str, Any]]) -> dict[str, Any]:
    """The scores by round, and the whole journal, which outlives the project."""
    rounds = project.state.rounds
    for row in history:
        for name, number in (("train", row["round"]), ("select", row["round"] - 1)):
            times = [event["seconds"] for event in rounds.get(number, []) if event["event"] == name]
            row[f"{name}_seconds"] = times[-1] if times else None
    return {"history": history, "journal": [event for events in rounds.values() for event in events]}
