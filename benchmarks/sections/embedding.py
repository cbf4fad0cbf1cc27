"""Embedding against float32 timm, and without bfloat16 against the rate of matrix products."""

from benchmarks.bench import Bench
from benchmarks.embedding_speed import operations_an_image, product_rate, ssal_rate, timm_rate
from benchmarks.findings import Findings, Target
from benchmarks.machine import with_bfloat16, without_bfloat16, without_bfloat16_label
from benchmarks.networks import CACHED
from benchmarks.timing import apart


def measure(bench: Bench, findings: Findings) -> None:
    target = Target("Embedding against float32 timm, CPU with bfloat16", 4, "x")
    with findings.attempt(target):
        findings.add(target.judge(_against_timm(with_bfloat16(bench), findings)))
    target = Target(f"Embedding against the matrix-product rate, CPU {without_bfloat16_label()}", 85, "%")
    with findings.attempt(target):
        findings.add(target.judge(100 * _against_products(without_bfloat16(bench), findings)))


def _against_timm(bench: Bench, findings: Findings) -> float:
    theirs, ours = apart(timm_rate, bench), apart(ssal_rate, bench)
    exact = apart(ssal_rate, bench, CACHED, "float32")
    findings.table(
        "Embedding with bfloat16",
        "Images a second through the backbone of `fast`. The ratio is the product of the last two columns.",
        *("timm in float32", "ssal in float32", "ssal", "Ratio", "From precision", "From the rest"),
    ).add(theirs, exact, ours, ours / theirs, ours / exact, exact / theirs)
    return ours / theirs


def _against_products(bench: Bench, findings: Findings) -> float:
    images = apart(ssal_rate, bench)
    ours = images * operations_an_image(bench)
    products = [apart(product_rate, bench, library) for library in ("torch", "NumPy")]
    findings.table(
        f"Embedding {without_bfloat16_label()}",
        "Billions of float32 operations a second. The faster library sets the bar.",
        *("Images a second", "ssal", "Products in torch", "Products in NumPy"),
    ).add(images, *(rate / 1e9 for rate in (ours, *products)))
    return ours / max(products)
