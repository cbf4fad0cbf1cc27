"""Every command through the real CLI, on a small and a large folder, with peak memory."""

from pathlib import Path
from typing import Any

from typer.main import get_command

from benchmarks.bench import Bench
from benchmarks.command import Cli
from benchmarks.findings import MET, MISSED, Findings, Row, Table
from benchmarks.networks import backbone_options
from benchmarks.synthetic import read_table, write_cifar, write_photos, write_table
from ssal_cli.cli.app import app

CLASSES = 10


def measure(bench: Bench, findings: Findings) -> None:
    program: Any = get_command(app)
    missing = set()
    for count, real in ((bench.sizes.small, True), (bench.sizes.large, False)):
        backbone = "the backbone of `fast`" if real else "the stand-in backbone, so embedding is left out"
        table = findings.table(
            f"Every command on {count:,} images",
            f"In this order from an empty cache, with {backbone}.",
            *("Command", "Seconds", "Peak memory, GB"),
        )
        missing |= set(program.commands) - _time_all(bench, count, real, findings, table)
    names = ", ".join(f"`{name}`" for name in sorted(missing))
    findings.add(Row("Commands without a timing", names or "none", "none", MISSED if missing else MET))


def _time_all(bench: Bench, count: int, real: bool, findings: Findings, table: Table) -> set[str]:
    """Returns the commands that ran."""
    sizes, folder, ran = bench.sizes, bench.new_folder(), set()
    classes, source, ssal = min(CLASSES, sizes.classes), folder / "source", Cli(folder)

    def timed(shown: str, *hidden: object, **environment: str) -> dict[str, Any]:
        with findings.attempt(f"`{shown}` on {count:,} images"):
            done = ssal(*shown.split(), *hidden, **environment)
            table.add(f"`{shown}`", done.seconds, done.gigabytes)
            ran.add(shown.split()[0])
            return done.result
        return {}

    photos = write_photos(source / "train", count, classes)
    test = write_photos(source / "test", count // 5, classes, seed=1)
    backbone = backbone_options(bench, real)
    timed("init", photos, "--test", test, "--classes", ",".join(map(str, range(classes))))
    batch = read_table(Path(timed(f"select --budget {sizes.budget}", *backbone)["batch"]))
    timed("send cvat")
    answers = [(row["id"], Path(row["path"]).parent) for row in batch]
    timed("label", write_table(folder / "labels.csv", ("id", "label"), answers))
    timed("train", *backbone)
    for command in ("evaluate", "review", "find --like 0", "goal 0.95", "status", "classes", "list methods"):
        timed(command)
    for command, out in (("predict", "predicted.csv"), ("export", "model"), ("report", "report.html")):
        timed(command, "--out", folder / out)
    timed("export --format folders --predicted", "--out", folder / "sorted")
    timed("add", write_photos(photos, count // 10, classes, seed=2))

    ssal.project = folder / "simulation"
    timed("init --per-class 1", source)
    timed(f"run --rounds 1 --budget {sizes.budget}", *backbone)
    timed("compare --rounds 0 --seeds 0", source, "--out", folder / "runs", *backbone)
    (folder / "cifar100").mkdir()
    write_cifar(folder / "cifar100", count, classes)
    timed("fetch cifar100", SSAL_DATA_DIR=str(folder))
    timed("clean")
    return ran
