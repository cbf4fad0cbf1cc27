"""Selection against scikit-activeml."""

from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.findings import Findings, Target
from benchmarks.machine import require
from benchmarks.selection_speed import both_sides
from benchmarks.timing import apart


def measure(bench: Bench, findings: Findings) -> None:
    sizes = bench.sizes
    pools = dict.fromkeys(["margin", "coreset", "typiclust"], sizes.pool)
    pools |= dict.fromkeys(["probcover", "badge", "maxherding"], sizes.dense_pool)
    table = findings.table(
        "Selection",
        f"Seconds for {sizes.budget} picks. Both sides are given the same float32 features.",
        *("Strategy", "Pool", "scikit-activeml", "ssal"),
    )
    # Twelve figures at the usual length would add half a minute to the run.
    brief = replace(bench, sizes=replace(sizes, seconds=sizes.seconds / 4))
    for name, size in pools.items():
        if name in (bench.strategies or pools):
            target = Target(f"`{name}` against scikit-activeml", 2, "x")
            with findings.attempt(target):
                require("skactiveml")
                theirs, ours = apart(both_sides, brief, name, size)
                table.add(f"`{name}`", f"{size:,}", theirs, ours)
                findings.add(target.judge(theirs / ours))
