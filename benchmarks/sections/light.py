"""`status`, `list`, `label FILE` and `--help`: their time, and that they never import torch."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.command import Cli
from benchmarks.findings import MET, MISSED, Findings, Row, Target
from benchmarks.synthetic import write_features, write_table


def measure(bench: Bench, findings: Findings) -> None:
    sizes, folder, batches = bench.sizes, bench.new_folder(), count()
    ssal = Cli(folder)
    ssal("init", write_features(bench, sizes.cifar, labelled=False))

    def new_labels() -> Path:
        first = next(batches) * sizes.budget
        rows = [(image, image % sizes.classes) for image in range(first, first + sizes.budget)]
        return write_table(folder / "labels.csv", ("id", "label"), rows)

    commands: dict[str, Callable[[], tuple[object, ...]]] = {
        "label FILE": lambda: ("label", new_labels()),
        "status": lambda: ("status",),
        "list": lambda: ("list", "methods"),
        "--help": lambda: ("--help",),
    }
    heavy = [f"`{name}`" for name, arguments in commands.items() if ssal.imports_torch(*arguments())]
    for name, arguments in commands.items():
        target = Target(f"`{name}`, pool of {sizes.cifar:,}", 0.5, " s", at_most=True)
        findings.add(target.judge(median(ssal(*arguments()).seconds for _ in range(sizes.repeats))))
    findings.add(Row("Of those, import torch", ", ".join(heavy) or "none", "none", MISSED if heavy else MET))
