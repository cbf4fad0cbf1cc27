"""`train --tune head` on a million ready-made features, and on a tenth of them."""

from benchmarks.bench import Bench
from benchmarks.command import Cli, Finished
from benchmarks.findings import Findings, Table, Target
from benchmarks.synthetic import WIDTH, write_features
from benchmarks.timing import apart

GROWTH = 10


def measure(bench: Bench, findings: Findings) -> None:
    million = bench.sizes.million
    table = findings.table(
        "Large pools",
        f"Ready-made features of width {WIDTH}, which have no cached strong view.",
        *("Pool", "Command", "Seconds", "Peak memory, GB"),
    )
    small, large = (_train(bench, count, table) for count in (million // GROWTH, million))
    name = f"`train --tune head` on {million:,} ready-made features: peak memory"
    findings.add(Target(name, 8, " GB", at_most=True).judge(large.gigabytes))
    for what, ratio in (
        ("time", large.seconds / small.seconds),
        ("memory", large.gigabytes / small.gigabytes),
    ):
        name = f"Its {what} against a tenth of the pool"
        findings.add(Target(name, GROWTH, "x", at_most=True).judge(ratio))


def _train(bench: Bench, count: int, table: Table) -> Finished:
    ssal, sizes = Cli(bench.new_folder()), bench.sizes
    commands: dict[str, tuple[object, ...]] = {
        "init": (apart(write_features, bench, count), "--per-class", 1),
        "train": ("--tune", "head", *("--steps", sizes.steps) * sizes.quick),
        "status": (),
    }
    commands |= {f"select --strategy {name}": ("--budget", sizes.budget) for name in bench.strategies}
    finished = {}
    for name, arguments in commands.items():
        done = finished[name] = ssal(*name.split(), *arguments)
        table.add(f"{count:,}", f"`{name}`", done.seconds, done.gigabytes)
    return finished["train"]
