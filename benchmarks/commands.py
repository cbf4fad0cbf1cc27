"""Time the real commands, with their peak memory.

python benchmarks/commands.py paper SOURCE   the paper's round over three seeds, and what --fa changes
python benchmarks/commands.py first SOURCE   `train` on an empty cache, against bare backbone passes
python benchmarks/commands.py large          a million ready-made features
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import numpy as np

FRESH_VIEWS = 2000


def ssal(project, *arguments):
    """The command's JSON, with its seconds on the clock and its peak memory."""
    command = [sys.executable, "-m", "ssal_cli", *map(str, arguments), "--project", project, "--json"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed: {output}")
    return json.loads(output) | {
        "clock": time.perf_counter() - started,
        "gigabytes": usage.ru_maxrss * 1024 / 1e9,
    }


def geometry(folder):
    """Cosines to the true class's mean, and to a strong view that training never saw.

    Both are taken about the mean, so moving all features one way does not improve them.
    """
    import torch
    from torch.nn.functional import normalize

    from ssal_cli.project import hidden
    from ssal_cli.project.store import Project
    from ssal_cli.workflow.inputs import Inputs, config_of, load_network

    project = Project(folder)
    model = project.current_model()
    config = config_of(model, "cpu")
    network, features = (
        load_network(project, model, config),
        Inputs(project.state, project.pool, config).features,
    )
    truth = torch.from_numpy(np.unique(hidden.reveal(folder, "pool"), return_inverse=True)[1])
    rows = np.arange(min(FRESH_VIEWS, len(truth)))
    with torch.no_grad():
        views = (features.plain(), features.strong(rows, config.features.strong_views))
        weak, strong = (network(network.standardize(view)).features for view in views)
    weak, strong = normalize(weak - weak.mean(0)), normalize(strong - strong.mean(0))
    means = normalize(torch.zeros(int(truth.max()) + 1, weak.shape[1]).index_add_(0, truth, weak))
    return float((weak * means[truth]).sum(1).mean()), float((weak[rows] * strong).sum(1).mean())


def paper(scratch, options):
    figures = defaultdict(list)
    for seed in range(3):
        project = scratch / str(seed)
        for step in (
            ("init", options.source, "--per-class", 1, "--seed", seed),
            ("train", "--preset", "fast", "--ssl", "fixmatch", "--fa"),
            ("select", "--strategy", "coreset", "--budget", 100),
            ("label",),
        ):
            figures[f"{step[0]}, s"].append(ssal(project, *step)["clock"])
        for method in ("fixmatch --fa", "fixmatch", "supervised"):
            figures[f"second train, {method}, s"].append(
                ssal(project, "train", "--ssl", *method.split())["clock"]
            )
            scores = ssal(project, "evaluate")
            figures["evaluate, s"].append(scores["clock"])
            figures[f"{method}: accuracy, %"].append(100 * scores["accuracy"])
            for name, value in zip(("to the class mean", "weak to strong"), geometry(project), strict=True):
                figures[f"{method}: cosine {name}"].append(value)
    print("| Figure | Mean | Deviation | Highest |\n|---|--:|--:|--:|")
    for name, values in figures.items():
        print(f"| {name} | {fmean(values):.2f} | {stdev(values):.2f} | {max(values):.2f} |")


def first(scratch, options):
    import torch

    from ssal_cli.hardware import pick_precision
    from ssal_cli.training.resolve import resolve

    os.environ["SSAL_CACHE_DIR"] = str(scratch / "cache")
    config, precision = resolve({"preset": "fast"}), pick_precision(torch.device("cpu"))
    body = config.encoder.load().body.to(precision)
    batch = torch.randn(32, 3, config.image_size, config.image_size).to(precision)
    with torch.inference_mode():
        body(batch)
        started = time.perf_counter()
        for _ in range(30):
            body(batch)
    rate = 30 * len(batch) / (time.perf_counter() - started)
    start = ssal(
        scratch / "project", "init", options.source, "--per-class", 1, "--pool-size", options.pool or 5000
    )
    passes = 2 * start["pool"] + (config.realign.queue - 1) * start["labeled"]
    command = ("train", "--preset", "fast", "--device", "cpu", "--ssl", "fixmatch", "--fa")
    cold, warm = (ssal(scratch / "project", *command)["clock"] for _ in range(2))
    print(f"{passes:,} bare passes at {rate:.0f} a second: {passes / rate:.1f} s")
    print(f"First train: {cold:.1f} s. Again, on the cache: {warm:.1f} s")


def large(scratch, options):
    os.environ["SSAL_CACHE_DIR"] = str(scratch / "cache")
    # In another process, because a child's peak memory starts from its parent's.
    make = (
        "import sys, numpy, torch; from selection_speed import synthetic_pool; count = int(sys.argv[2]); "
        "pool = synthetic_pool(count, 0, torch.device('cpu')); "
        "numpy.savez(sys.argv[1], embeddings=pool.embeddings, labels=numpy.arange(count) % pool.classes)"
    )
    source = scratch / "features.npz"
    subprocess.run(
        [sys.executable, "-c", make, source, str(options.pool or 10**6)],
        cwd=Path(__file__).parent,
        check=True,
    )
    selections = [
        ("select", "--strategy", name, "--budget", options.budget) for name in options.strategies.split(",")
    ]
    print("| Command | Seconds | Peak memory, GB |\n|---|--:|--:|")
    for step in [("init", source, "--per-class", 1), ("train",), *selections]:
        result = ssal(scratch / "project", *step)
        name = f"select {step[2]}" if step in selections else step[0]
        print(f"| `{name}` | {result['clock']:.1f} | {result['gigabytes']:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["paper", "first", "large"])
    parser.add_argument("source", nargs="?", default="cifar100")
    parser.add_argument("--pool", type=int, help="images, for `first` and `large`")
    parser.add_argument("--budget", type=int, default=1000, help="for `large`")
    parser.add_argument("--strategies", default="auto,margin,coreset,badge", help="for `large`")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        {"paper": paper, "first": first, "large": large}[options.measure](Path(scratch), options)


if __name__ == "__main__":
    main()
