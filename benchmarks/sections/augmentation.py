"""Weak and strong augmentation against semilearn's Pillow pipeline."""

from benchmarks import semilearn_speed, training_speed
from benchmarks.bench import Bench
from benchmarks.findings import Findings, Target
from benchmarks.machine import require
from benchmarks.timing import apart


def measure(bench: Bench, findings: Findings) -> None:
    target = Target("Weak and strong augmentation against semilearn, same cores", 2, "x")
    table = findings.table(
        "Augmentation", "Pairs a second at 32 px. Neither side uses half precision.", "semilearn", "ssal"
    )
    with findings.attempt(target):
        require("semilearn")
        theirs, ours = (apart(side.pairs_a_second, bench) for side in (semilearn_speed, training_speed))
        table.add(theirs, ours)
        findings.add(target.judge(ours / theirs))
