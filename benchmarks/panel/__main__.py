"""Run the panel, or what is left of it, and print each figure's mean and spread over the seeds."""

import argparse
import json
import os
from collections import defaultdict
from pathlib import Path
from statistics import fmean, pstdev

from benchmarks.panel.trials import Panel, Results
from ssal_cli.common.files import write_file
from ssal_cli.common.progress import listening

ARMS = ("default", "supervised", "random", "release")
Done = dict[str, dict[str, dict[str, Results]]]
"""By row, arm and seed."""


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.panel", description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the rows whose names hold one of these texts")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("SSAL_DATA_DIR", "."),
        help="holds trashnet, grocery and plankton in class folders; by default SSAL_DATA_DIR",
    )
    parser.add_argument("--out", type=Path, default=Path("build/panel"), help="for features and results")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--release", type=Path, help="a checkout of the version for the arm `release`")
    options = parser.parse_args()

    options.out.mkdir(parents=True, exist_ok=True)
    file = options.out / "results.json"
    done: Done = json.loads(file.read_text()) if file.exists() else {}
    for row, arms in Panel(options.data, options.out, options.release).rows():
        if options.only and not any(text in row for text in options.only):
            continue
        for seed in range(options.seeds):
            for name in (arm for arm in options.arms if arm in arms):
                if str(seed) not in (seeds := done.setdefault(row, {}).setdefault(name, {})):
                    with listening(lambda event: None):
                        seeds[str(seed)] = arms[name](seed)
                    write_file(file, json.dumps(done).encode())
        print(*lines(row, done.get(row, {})), sep="\n", flush=True)


def lines(row: str, arms: dict[str, dict[str, Results]]) -> list[str]:
    values: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for arm, seeds in arms.items():
        for results in seeds.values():
            for labels, figures in results.items():
                for name, value in figures.items():
                    values[labels, arm][name].append(value)
    return [
        f"{row} | {labels} | {arm} | "
        + ", ".join(f"{name} {fmean(each):.1f} ± {pstdev(each):.1f}" for name, each in figures.items())
        for (labels, arm), figures in values.items()
    ]


if __name__ == "__main__":
    main()
