"""The labelling page: its first batch, a save, an answer's effect, and browsing a very large pool."""

from statistics import median

from benchmarks.bench import Bench
from benchmarks.findings import Findings, Target
from benchmarks.page_speed import answer_seconds, browsing, first_batch


def measure(bench: Bench, findings: Findings) -> None:
    sizes = bench.sizes
    table = findings.table(
        "The labelling page",
        "In Chromium at 1366 x 680, on the same cores. The folders hold links to the real photos, which "
        "repeat. The pools for answers and browsing have made-up features, 100 classes and 500 labels.",
        *("What", "Images", "Median", "Slowest"),
    )

    def judge(target: Target, what: str, size: int, times: list[float]) -> None:
        table.add(what, f"{size:,}", median(times), max(times))
        findings.add(target.judge(median(times)))

    for size in sizes.page_folders:
        first = Target(f"`ssal label FOLDER` to the first batch, {size:,} images", 15, " s", at_most=True)
        save = Target(f"A save while the background works on {size:,} images", 50, " ms", at_most=True)
        with findings.attempt(first, save):
            start = first_batch(bench, size)
            findings.add(first.judge(start.seconds))
            judge(save, "A save, ms", size, start.saves)

    answer = Target(
        f"An answer to new suggestions and the next batch, pool of {sizes.pool:,}", 1, " s", at_most=True
    )
    with findings.attempt(answer):
        judge(answer, "An answer to the next batch, s", sizes.pool, answer_seconds(bench, sizes.pool))

    size = sizes.page_pool
    scroll = Target(f"Scrolling a pool of {size:,}", 50, " frames a second")
    filters = Target(f"A filter on a pool of {size:,}", 300, " ms", at_most=True)
    search = Target(f"A search by example in a pool of {size:,}", 300, " ms", at_most=True)
    with findings.attempt(scroll, filters, search):
        browsed = browsing(bench, size)
        findings.add(scroll.judge(browsed.frames_a_second))
        judge(filters, "A filter, ms", size, browsed.filters)
        judge(search, "A search by example, ms", size, browsed.searches)
