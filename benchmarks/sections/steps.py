"""A FixMatch step against semilearn, on a CPU with bfloat16 instructions."""

from benchmarks.against_semilearn import step_ratio, step_table
from benchmarks.bench import Bench
from benchmarks.findings import Findings, Target
from benchmarks.machine import with_bfloat16
from benchmarks.networks import VIT, WRN


def measure(bench: Bench, findings: Findings) -> None:
    table = step_table(findings, "FixMatch step with bfloat16")
    for case in (VIT, WRN):
        target = Target(f"FixMatch step against semilearn, {case}, CPU with bfloat16", 3.5, "x")
        with findings.attempt(target):
            findings.add(target.judge(step_ratio(with_bfloat16(bench), case, table)))
