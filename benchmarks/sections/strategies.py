"""Time and peak memory of every strategy alone, on a GPU if there is one."""

from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.findings import Findings
from benchmarks.selection_speed import alone
from benchmarks.timing import apart
from ssal_cli.compute.devices import pick_device
from ssal_cli.strategies import STRATEGIES, load_strategy


def measure(bench: Bench, findings: Findings) -> None:
    sizes, device = bench.sizes, pick_device().type
    once = replace(bench, device=device, sizes=replace(sizes, seconds=0))
    table = findings.table(
        "Every strategy",
        f"{sizes.budget:,} picks from {sizes.pool:,}, with {sizes.labelled:,} labels, on {device}.",
        *("Strategy", "Seconds", "Peak memory, GB", "Notes"),
    )
    for name in bench.strategies or STRATEGIES:
        if sizes.labelled or not load_strategy(name).needs_model:
            with findings.attempt(f"`{name}`"):
                table.add(f"`{name}`", *apart(alone, once, name, spawn=True))
