"""`train` and `select` on a million ready-made features, and on a tenth of them."""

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
        f"Ready-made features of width {WIDTH}.",
        *("Pool", "Command", "Seconds", "Peak memory, GB"),
    )
    small, large = (_train_and_select(bench, count, table) for count in (million // GROWTH, million))
    name = f"The default `train` and `select` on {million:,} ready-made features"
    findings.add(Target(name, 120, " s", at_most=True).judge(large.seconds))
    findings.add(Target("Their peak memory", 6, " GB", at_most=True).judge(large.gigabytes))
    for what, ratio in (
        ("time", large.seconds / small.seconds),
        ("memory", large.gigabytes / small.gigabytes),
    ):
        name = f"Their {what} against a tenth of the pool"
        findings.add(Target(name, GROWTH, "x", at_most=True).judge(ratio))


def _train_and_select(bench: Bench, count: int, table: Table) -> Finished:
    ssal, sizes = Cli(bench.new_folder()), bench.sizes
    commands: dict[str, tuple[object, ...]] = {
        "init": (apart(write_features, bench, count), "--per-class", 1),
        "train": (),
        "select": ("--budget", sizes.budget),
        "status": (),
    }
    commands |= {f"select --strategy {name}": ("--budget", sizes.budget) for name in bench.strategies}
    finished = {}
    for name, arguments in commands.items():
        done = finished[name] = ssal(*name.split(), *arguments)
        table.add(f"{count:,}", f"`{name}`", done.seconds, done.gigabytes)
    train, select = finished["train"], finished["select"]
    return train._replace(
        seconds=train.seconds + select.seconds, gigabytes=max(train.gigabytes, select.gigabytes)
    )
