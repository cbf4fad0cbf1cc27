"""One FixMatch step on both sides, and the share of the ratio that precision explains."""

from math import isclose

from benchmarks import semilearn_speed, training_speed
from benchmarks.bench import Bench
from benchmarks.findings import Findings, Table
from benchmarks.machine import has_bfloat16, require
from benchmarks.timing import apart


def step_table(findings: Findings, title: str) -> Table:
    return findings.table(
        title,
        "Milliseconds a step. The ratio is the product of the last two columns.",
        *("Network", "Labelled + unlabelled", "semilearn", "ssal in float32", "ssal"),
        *("Ratio", "From precision", "From the rest"),
    )


def step_ratio(bench: Bench, case: str, table: Table) -> float:
    require("semilearn")
    theirs, ours = apart(semilearn_speed.step, bench, case), apart(training_speed.step, bench, case)
    # The wide ResNets differ by the bias of the first convolution.
    if theirs.batch != ours.batch or not isclose(theirs.weights, ours.weights, rel_tol=1e-4):
        raise RuntimeError(f"The two sides differ in network or batch: {theirs} and {ours}.")
    exact = ours
    if bench.device != "cpu" or (has_bfloat16() and not bench.capped):
        exact = apart(training_speed.step, bench, case, ("precision", "float32"))
    ratio = theirs.seconds / ours.seconds
    times = (1000 * side.seconds for side in (theirs, exact, ours))
    table.add(case, ours.batch, *times, ratio, exact.seconds / ours.seconds, theirs.seconds / exact.seconds)
    return ratio
