"""A grid of simulations from the same starting labels."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from filelock import FileLock
from pydantic import Field

from ssal_cli import __version__
from ssal_cli.commands.evaluate import Evaluated
from ssal_cli.commands.goal import Share, set_goal
from ssal_cli.commands.init import init
from ssal_cli.commands.run import run
from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import write_file
from ssal_cli.common.progress import note
from ssal_cli.common.settings import Count, NonNegative, Seed, checked
from ssal_cli.config import presets
from ssal_cli.config.overrides import STRATEGY, Overrides, gather, split
from ssal_cli.config.resolve import Context, resolve, resolve_selection
from ssal_cli.project.events import BatchSelected, ModelTrained
from ssal_cli.project.store import Project
from ssal_cli.reporting.comparison import Row
from ssal_cli.reporting.exhibits import keep
from ssal_cli.reporting.goal_runs import GoalOutcome
from ssal_cli.reporting.metrics import DIAGNOSTICS
from ssal_cli.reporting.runs import BASELINE, PROTOCOL, Arm, file_part, read_protocol, read_run, run_file
from ssal_cli.reporting.tables import Tables, write_tables
from ssal_cli.sources.folders import PROJECT_MARKER
from ssal_cli.sources.locate import locate
from ssal_cli.workspace.exhibits import galleries_of, sample_of, selections

KEPT_PICKS = 30


@dataclass(frozen=True)
class Protocol:
    """What all runs in one folder have in common."""

    source: str
    per_class: int
    pool_size: int | None
    rounds: int | None
    """None runs until the goal is reached."""
    budget: int
    overrides: Mapping[str, Any]
    test: str | None = None
    """Without it, the source's own test set is scored, or else a share that is cut off beforehand."""
    goal: float | None = None


class Compared(Tables):
    missing: list[str]
    out: str


def arms_of(
    methods: Sequence[str], with_fa: bool, strategies: Sequence[str], varied: Mapping[str, Sequence[Any]] = {}
) -> list[Arm]:
    """Each method also runs with random selection, and supervised training is always there.

    Each value in `varied` gives a variant of the methods that the setting bears on.
    """
    _require_unvaried(varied)
    if not with_fa and any(key.startswith("realign.") for key in varied):
        raise UsageError("The realign settings act only with --fa. Add it.")
    variants = ["", *(f"{key}={value}" for key, values in varied.items() for value in values)]
    grid = product(methods, (False, True)[: 1 + with_fa], variants, [BASELINE.strategy, *strategies])
    arms = [Arm(ssl, fa and ssl != BASELINE.ssl, strategy, variant) for ssl, fa, variant, strategy in grid]
    return list(dict.fromkeys([BASELINE, *(arm if arm.fa else arm.without_fa for arm in arms)]))


def compare(
    out: Path, protocol: Protocol, arms: Sequence[Arm], seeds: Sequence[int], shard: tuple[int, int] = (0, 1)
) -> Compared:
    """Run what is missing from this shard (index, count), then tabulate those of the runs that exist."""
    if not 0 <= shard[0] < shard[1]:
        raise UsageError(f"--shard takes I/N with I from 0 to N - 1, not {shard[0]}/{shard[1]}.")
    checked(NonNegative if protocol.goal is None else NonNegative | None, rounds=protocol.rounds)
    checked(Share | None, goal=protocol.goal)
    checked(Count, budget=protocol.budget)
    checked(NonNegative, per_class=protocol.per_class)
    checked(Count | None, pool_size=protocol.pool_size)
    checked(Annotated[list[Seed], Field(min_length=1)], seeds=list(seeds))
    _require_unvaried(protocol.overrides)
    arms = [arm for arm in arms if protocol.rounds != 0 or arm == arm.with_random]
    for arm in arms:
        training, selection = split(_settings(protocol, arm))
        resolve(training)
        resolve_selection(selection)
        run_file(out, arm, max(seeds))  # It refuses a name that is too long.
    encoder = _claim(out, protocol, arms, seeds[0])
    families: dict[str, list[Arm]] = {}
    for arm in arms:
        families.setdefault(arm.family, []).append(arm)
    # Seeds vary fastest, so that every shard gets its part of the slow families.
    for family, seed in list(product(families.values(), seeds))[shard[0] :: shard[1]]:
        _run_family(out, protocol, encoder, family, seed, exhibit=seed == seeds[0])

    files = {(arm, seed): run_file(out, arm, seed) for arm in arms for seed in seeds}
    results = {key: read_run(file) for key, file in files.items() if file.exists()}
    missing = [file.stem for key, file in files.items() if key not in results]
    return Compared(**write_tables(out, results), missing=missing, out=str(out.absolute()))


def _require_unvaried(settings: Mapping[str, Any]) -> None:
    if clash := {"ssl", "fa", "seed"} & set(settings):
        raise UsageError(f"`compare` varies {clash.pop()} itself. Use --ssl, --fa and --seeds.")


def _claim(out: Path, protocol: Protocol, arms: Sequence[Arm], seed: int) -> Overrides:
    """Writes the protocol, or checks it against the folder's. Returns the encoder that it pins."""
    # Defaults differ between versions and between devices, and one table must not mix them.
    baseline = split(_settings(protocol, BASELINE))[0]
    places = {"source": locate(protocol.source), "test": protocol.test and locate(protocol.test)}
    defaults = {"version": __version__, "preset": resolve(baseline).preset}
    wanted = json.loads(json.dumps(defaults | asdict(protocol) | places))
    if not (out / PROTOCOL).exists():
        # A trial project, so that a source or a setting that cannot work leaves no folder behind.
        with TemporaryDirectory() as scratch:
            context = Context.of(start_run(Path(scratch), protocol, seed).state)
        for arm in arms:
            resolve(split(_settings(protocol, arm))[0], context)
        config = resolve(baseline, context)
        chosen = context.side is not None and _leaves_encoder_open(baseline)
        encoder = {"backbone": config.backbone, "image_size": config.image_size} if chosen else {}
        write_file(out / PROTOCOL, json.dumps(wanted | {"encoder": encoder}, indent=2).encode())
    stored = read_protocol(out)
    if changed := [key for key in wanted if key not in stored or stored[key] != wanted[key]]:
        raise UsageError(
            f"{out} holds runs with {changed[0]} = {stored.get(changed[0])}. Choose another --out."
        )
    return stored["encoder"]


def start_run(folder: Path, protocol: Protocol, seed: int) -> Project:
    """The project from which all runs of a seed begin."""
    source, size = protocol.source, protocol.pool_size
    init(folder, source, protocol.per_class, protocol.test, pool_size=size, seed=seed, cut_test=True)
    return Project(folder)


def _leaves_encoder_open(settings: Overrides) -> bool:
    """Then the `auto` preset would choose one for each run, by its pool and its settings."""
    is_auto = settings.get("preset", presets.DEFAULT) == "auto"
    return is_auto and settings.keys().isdisjoint({"backbone", "weights"})


def _settings(protocol: Protocol, arm: Arm) -> dict[str, Any]:
    """The supervised baseline has no method settings, so it does without them."""
    dropped = ("method.",) * (arm.ssl == BASELINE.ssl) + ("strategy.",) * (arm.strategy == BASELINE.strategy)
    given = {**protocol.overrides, **gather(None, [arm.variant] if arm.variant else [], {})}
    kept = {key: value for key, value in given.items() if not key.startswith(dropped)}
    return kept | {"ssl": arm.ssl, "fa": arm.fa, STRATEGY: arm.strategy}


def _run_family(
    out: Path, protocol: Protocol, encoder: Overrides, arms: list[Arm], seed: int, exhibit: bool
) -> None:
    """Arms that differ only in strategy, and so share their first model. `exhibit` keeps pictures."""
    work = out / "work" / f"{arms[0].family}_seed{seed}"
    work.parent.mkdir(exist_ok=True)
    with FileLock(f"{work}.lock"):
        for arm in arms:
            if run_file(out, arm, seed).exists():
                continue
            note(f"Running {run_file(out, arm, seed).stem}.")
            start, own = work / "start", work / f"by-{file_part(arm.strategy)}"
            settings = _settings(protocol, arm)
            if _leaves_encoder_open(settings):
                settings = {**encoder, **settings}
            if not (start / PROJECT_MARKER).exists():
                start_run(start, protocol, seed)
            if protocol.per_class:
                run(Project(start), 0, protocol.budget, settings)
            if not own.exists():
                _branch(start, own)
            project = Project(own)
            set_goal(project, protocol.goal)
            scores = run(project, protocol.rounds, protocol.budget, settings)
            if exhibit:
                _keep_pictures(project, arm, run_file(out, arm, seed, "h5"))
            write_file(run_file(out, arm, seed), json.dumps(_result(project, scores)).encode())
            shutil.rmtree(own)
        shutil.rmtree(work, ignore_errors=True)


def _branch(project: Path, to: Path) -> None:
    """A copy that is there whole or not at all."""
    aside = to.with_name("partial")
    shutil.rmtree(aside, ignore_errors=True)
    shutil.copytree(project, aside).rename(to)


def _keep_pictures(project: Project, arm: Arm, file: Path) -> None:
    """Of the strategy's last batch, on a map by the model that picked it."""
    state = project.state
    last = [batch for batch in selections(state) if batch.strategy == arm.strategy][:1]
    model = (state.models.get(last[0].round) if last else None) or state.model
    if sample := sample_of(project, model, last[0] if last else None):
        keep(file, galleries_of(project, last, KEPT_PICKS), sample)


def _result(project: Project, scores: Evaluated) -> dict[str, Any]:
    """The scores by round, and the whole journal, which outlives the project."""
    rounds, history = project.state.rounds, [Row(row) for row in scores["history"]]
    for row in history:
        metrics = project.state.models[row["round"]].metrics or {}
        row |= {name: metrics.get(name) for name in DIAGNOSTICS}
        for name, kind, number in (
            ("train", ModelTrained, row["round"]),
            ("select", BatchSelected, row["round"] - 1),
        ):
            times = [event.seconds for event in rounds.get(number, []) if isinstance(event, kind)]
            row[f"{name}_seconds"] = times[-1] if times else None
    journal = [event.model_dump() for events in rounds.values() for event in events]
    result: dict[str, Any] = {"history": history, "journal": journal}
    if "pool_accuracy" in scores:
        result["goal"] = _outcome(scores, history, len(project.pool))
    return result


def _outcome(scores: Evaluated, history: list[Row], pool: int) -> GoalOutcome:
    standing = scores["pool_accuracy"]
    wrong = ((row["labeled"], (row["pseudo_error"] or 0) * (pool - row["labeled"])) for row in history)
    return GoalOutcome(
        goal=standing["goal"],
        reached=standing["reached"],
        answers=scores["answers"],
        checks=standing["checks"],
        true_accuracy=scores["true_pool_accuracy"],
        truly_at=next((labeled for labeled, count in wrong if 1 - count / pool >= standing["goal"]), None),
    )
