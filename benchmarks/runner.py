"""Running sections, and keeping their result file up to date."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import machine
from benchmarks.bench import Bench
from benchmarks.findings import Findings, markdown_table
from benchmarks.publish import QUICK_WARNING
from benchmarks.sizes import Sizes

Section = Callable[[Bench, Findings], None]
RESULTS = machine.ROOT / "build"


def run(
    title: str,
    sections: Mapping[str, Section],
    sizes: Sizes,
    out: Path,
    strategies: tuple[str, ...] = (),
    photos: Path | None = None,
) -> None:
    """Exits with status 1 if a measurement failed. A missed target is a result, not a failure."""
    facts = [("Date", date.today().isoformat()), *machine.description()]
    changed = [f"{name}={value}" for name, value in asdict(sizes).items() if value != getattr(Sizes, name)]
    if changed:
        facts.append(("Changed sizes", ", ".join(changed)))
    if photos:
        facts.append(("Photos", photos.name))
    findings, spent = Findings(), []
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        os.environ.update(SSAL_CACHE_DIR=f"{scratch}/cache", HF_HUB_OFFLINE="1")
        for name, section in sections.items():
            print(f"\n{name}", file=sys.stderr, flush=True)
            started = time.perf_counter()
            with findings.attempt(f"Section `{name}`"):
                section(Bench(sizes, Path(scratch), strategies=strategies, photos=photos), findings)
            spent.append(f"`{name}` {time.perf_counter() - started:.0f} s")
            setting = markdown_table(("Run", ""), [*facts, ("Sections", ", ".join(spent))])
            parts = [f"## {title}", *[QUICK_WARNING] * sizes.quick, setting, findings.markdown()]
            out.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    print(f"\nWrote {out}")
    if findings.failed:
        sys.exit("Something failed. The rows marked so say why.")
