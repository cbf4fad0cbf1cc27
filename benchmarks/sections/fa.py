"""What --fa adds to a step, on images and on cached features."""

from benchmarks.bench import Bench
from benchmarks.findings import Findings, Target
from benchmarks.networks import CACHED, LORA, VIT, WRN
from benchmarks.timing import apart
from benchmarks.training_speed import step

BOUNDS = {LORA: 1.6, VIT: 1.6, WRN: 1.6, CACHED: 2.2}


def measure(bench: Bench, findings: Findings) -> None:
    table = findings.table(
        "Re-alignment",
        "Milliseconds a FixMatch step.",
        "Setting",
        "Labelled + unlabelled",
        "Step",
        "With `--fa`",
    )
    for case, bound in BOUNDS.items():
        target = Target(f"A step with `--fa` against one without, {case}", bound, "x", at_most=True)
        with findings.attempt(target):
            plain, realigned = apart(step, bench, case), apart(step, bench, case, ("fa", True))
            table.add(case, plain.batch, 1000 * plain.seconds, 1000 * realigned.seconds)
            findings.add(target.judge(realigned.seconds / plain.seconds))
