"""The paper's round over three seeds, and what --fa changes. It needs real images and weights.

python -m benchmarks.realignment [SOURCE]
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.functional import normalize

from benchmarks.command import Cli
from benchmarks.findings import markdown_table
from ssal_cli.project import hidden
from ssal_cli.project.store import Project
from ssal_cli.workspace.inputs import Inputs, config_of, load_network

FRESH_VIEWS = 2000


def geometry(folder: Path) -> tuple[float, float]:
    """Cosines to the true class's mean, and to a strong view that training never saw.

    Both are taken about the mean, so moving all features one way does not improve them.
    """
    project = Project(folder)
    model = project.current_model()
    config = config_of(model, "cpu")
    network, features = (
        load_network(project, model, config),
        Inputs(project.state, project.pool, config).features,
    )
    truth = torch.from_numpy(np.unique(hidden.reveal(folder, "pool", {}), return_inverse=True)[1])
    rows = np.arange(min(FRESH_VIEWS, len(truth)))
    with torch.no_grad():
        views = (features.plain(), features.strong(rows, config.features.strong_views))
        weak, strong = (network(network.standardize(view)).features for view in views)
    weak, strong = normalize(weak - weak.mean(0)), normalize(strong - strong.mean(0))
    means = normalize(torch.zeros(int(truth.max()) + 1, weak.shape[1]).index_add_(0, truth, weak))
    return float((weak * means[truth]).sum(1).mean()), float((weak[rows] * strong).sum(1).mean())


def measure(scratch: Path, source: str) -> dict[str, list[float]]:
    figures = defaultdict(list)
    for seed in range(3):
        ssal = Cli(scratch / str(seed), shared_cache=True)
        for step in (
            ("init", source, "--per-class", 1, "--seed", seed),
            ("train", "--preset", "fast", "--ssl", "fixmatch", "--fa"),
            ("select", "--strategy", "coreset", "--budget", 100),
            ("label",),
        ):
            figures[f"{step[0]}, s"].append(ssal(*step).seconds)
        for method in ("fixmatch --fa", "fixmatch", "supervised"):
            figures[f"second train, {method}, s"].append(ssal("train", "--ssl", *method.split()).seconds)
            scores = ssal("evaluate")
            figures["evaluate, s"].append(scores.seconds)
            figures[f"{method}: accuracy, %"].append(100 * scores.result["accuracy"])
            cosines = geometry(ssal.project)
            for name, value in zip(("to the class mean", "weak to strong"), cosines, strict=True):
                figures[f"{method}: cosine {name}"].append(value)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", nargs="?", default="cifar100")
    with TemporaryDirectory() as scratch:
        figures = measure(Path(scratch), parser.parse_args().source)
    lines = [(name, fmean(values), stdev(values), max(values)) for name, values in figures.items()]
    print(markdown_table(("Figure", "Mean", "Deviation", "Highest"), lines))


if __name__ == "__main__":
    main()
