"""A FixMatch step against semilearn, on a CPU without bfloat16 instructions."""

from benchmarks.against_semilearn import step_ratio, step_table
from benchmarks.bench import Bench
from benchmarks.findings import Findings, Target
from benchmarks.machine import without_bfloat16, without_bfloat16_label
from benchmarks.networks import VIT, WRN


def measure(bench: Bench, findings: Findings) -> None:
    table = step_table(findings, f"FixMatch step {without_bfloat16_label()}")
    for case in (VIT, WRN):
        target = Target(f"FixMatch step against semilearn, {case}, CPU {without_bfloat16_label()}", 1.5, "x")
        with findings.attempt(target):
            findings.add(target.judge(step_ratio(without_bfloat16(bench), case, table)))
