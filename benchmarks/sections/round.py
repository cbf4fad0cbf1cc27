"""A whole round on cached features through the CLI, on a pool of CIFAR-100's shape."""

import torch

from benchmarks.bench import Bench
from benchmarks.command import Cli
from benchmarks.findings import Findings, Target
from benchmarks.networks import backbone_options
from benchmarks.synthetic import write_cifar


def measure(bench: Bench, findings: Findings) -> None:
    sizes, ssal = bench.sizes, Cli(bench.new_folder())
    options = backbone_options(bench, real=False)
    ssal("init", write_cifar(bench.new_folder(), sizes.cifar, sizes.classes), "--per-class", 1)
    ssal("train", *options)
    ssal("evaluate")

    def cached_bytes() -> int:
        return sum(file.stat().st_size for file in ssal.cache.glob("*/features/*/*"))

    table = findings.table(
        "A round on cached features",
        f"{sizes.cifar:,} images, {sizes.classes} labels and {sizes.budget} more, with the default "
        "method and strategy.",
        *("Command", "Seconds", "Peak memory, GB"),
    )
    before, total = cached_bytes(), 0.0
    for command in (("select", "--budget", sizes.budget), ("label",), ("train", *options), ("evaluate",)):
        done = ssal(*command)
        table.add(f"`{command[0]}`", done.seconds, done.gigabytes)
        total += done.seconds
    if not before or cached_bytes() != before:
        raise RuntimeError("The round embedded images, and the stand-in backbone hides what that costs.")
    name = f"A round on cached features of CIFAR-100's shape, {torch.get_num_threads()} threads"
    findings.add(Target(name, 30, " s", at_most=True).judge(total))
