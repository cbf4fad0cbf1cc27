"""The first `train`, on an empty cache, against the same command on a full one."""

from benchmarks.bench import Bench
from benchmarks.command import Cli
from benchmarks.embedding_speed import ssal_rate
from benchmarks.findings import Findings
from benchmarks.networks import training_options
from benchmarks.synthetic import write_cifar
from benchmarks.timing import apart


def measure(bench: Bench, findings: Findings) -> None:
    sizes, ssal = bench.sizes, Cli(bench.new_folder())
    ssal("init", write_cifar(bench.new_folder(), sizes.first, sizes.classes), "--per-class", 1)
    cold, warm = (ssal("train", *training_options(bench, real=True)).seconds for _ in range(2))
    findings.table(
        "The first `train`",
        "Seconds, with the defaults of `fast`.",
        *("Images", "On an empty cache", "Again", "Embedding each image once"),
    ).add(f"{sizes.first:,}", cold, warm, sizes.first / apart(ssal_rate, bench))
