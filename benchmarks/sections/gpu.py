"""On a GPU: steps against semilearn, with and without CUDA graphs, augmentation and embedding."""

import torch

from benchmarks import embedding_speed, semilearn_speed, training_speed
from benchmarks.against_semilearn import step_ratio, step_table
from benchmarks.bench import Bench
from benchmarks.findings import FAILED, Findings, Target
from benchmarks.machine import require, with_gpu
from benchmarks.networks import CACHED, CASES, VIT, WRN
from benchmarks.timing import apart

VARIANTS = {
    "Step": (),
    "With `cuda_graph`": (("cuda_graph", True),),
    "With `--fa`": (("fa", True),),
    "In micro-batches of 32": (("lora.micro_batch", 32), ("full.micro_batch", 32)),
}


def measure(bench: Bench, findings: Findings) -> None:
    _against_semilearn(bench, findings)
    if torch.cuda.is_available():
        _steps(with_gpu(bench), findings)
        _rates(with_gpu(bench), findings)


def _against_semilearn(bench: Bench, findings: Findings) -> None:
    table = step_table(findings, "FixMatch step on the GPU")
    mixed = findings.table(
        "FixMatch step on the GPU, both in mixed precision",
        "Milliseconds a step.",
        *("Network", "semilearn", "ssal", "Ratio"),
    )
    for case in (VIT, WRN):
        target = Target(f"FixMatch step against semilearn as configured, {case}, GPU", 3, "x")
        with findings.attempt(target):
            findings.add(target.judge(step_ratio(with_gpu(bench), case, table)))
        target = Target(f"FixMatch step against semilearn's mixed precision, {case}, GPU", 2, "x")
        with findings.attempt(target):
            gpu = with_gpu(bench)
            require("semilearn")
            theirs = apart(semilearn_speed.step, gpu, case, True).seconds
            ours = apart(training_speed.step, gpu, case).seconds
            mixed.add(case, 1000 * theirs, 1000 * ours, theirs / ours)
            findings.add(target.judge(theirs / ours))


def _steps(bench: Bench, findings: Findings) -> None:
    table = findings.table("ssal's steps on the GPU", "Milliseconds a FixMatch step.", "Setting", *VARIANTS)
    for case in CASES:
        cells: dict[str, object] = dict.fromkeys(VARIANTS, FAILED)
        for variant, changes in VARIANTS.items():
            with findings.attempt(f"GPU, {case}: {variant}"):
                cells[variant] = 1000 * apart(training_speed.step, bench, case, *changes).seconds
        table.add(case, *cells.values())


def _rates(bench: Bench, findings: Findings) -> None:
    table = findings.table("Augmentation and embedding on the GPU", "From 32 px images.", "Work", "A second")
    table.add("Weak and strong pairs", apart(training_speed.pairs_a_second, bench))
    for case in (CACHED, "`accurate`"):
        table.add(f"Images embedded by `{CASES[case].preset}`", apart(embedding_speed.ssal_rate, bench, case))
