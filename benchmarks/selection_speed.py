"""Time the selection strategies on clustered synthetic features, and print a Markdown table.

python benchmarks/selection_speed.py --peer
python benchmarks/selection_speed.py --pool 1000000 --budget 1000 --strategies auto,coreset
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ssal_cli.geometry.distances import inner, spans, unit
from ssal_cli.hardware import describe, pick_device
from ssal_cli.strategies import STRATEGIES, load_strategy
from ssal_cli.strategies.base import Head, Pool, choose

WIDTH, CLASSES, RADIUS = 384, 100, 0.9
PEER_POOLS = dict.fromkeys(["margin", "coreset", "typiclust"], 50_000)
PEER_POOLS |= dict.fromkeys(["probcover", "badge", "maxherding"], 10_000)


@dataclass
class HeadProbe:
    """Runs the head alone, with dropout for augmentation."""

    embeddings: Tensor
    head: Head
    size: int = 50_000
    variant: str | None = None

    def weights(self) -> list[Tensor]:
        return [self.head.weight]

    def logits(self, rows: np.ndarray) -> Tensor:
        return inner(self.embeddings[rows], *self.head)

    def augmented_logits(self, rows: np.ndarray, view: int) -> Tensor:
        generator = torch.Generator(self.embeddings.device).manual_seed(view)
        kept = torch.empty_like(self.embeddings[0]).bernoulli_(0.9, generator=generator)
        return inner(self.embeddings[rows], self.head.weight * kept, self.head.bias)


def synthetic_pool(size: int, labelled: int, device: torch.device) -> Pool:
    """Unit vectors around class centres. As in real features, a few directions hold most of the spread."""
    torch.manual_seed(0)
    basis = unit(torch.randn(32, WIDTH))
    centres = unit(unit(torch.randn(CLASSES, 32) @ basis) + unit(torch.randn(CLASSES, WIDTH)) / 2)
    classes = torch.arange(size) % CLASSES
    embeddings = torch.empty(size, WIDTH, device=device)
    for block in spans(size, 8192):
        own = centres[classes[block]]
        spread = unit(torch.randn(len(own), 32) @ basis) + unit(torch.randn_like(own)) / 2
        embeddings[block] = unit(own + spread * (0.5 + torch.rand(len(own), 1)))
    labels = torch.where(torch.arange(size) < labelled, classes, -1).to(device)
    pool = Pool(
        embeddings=embeddings, labels=labels, eligible=labels < 0, classes=CLASSES, frozen=lambda: embeddings
    )
    if labelled:
        head = pool.head = Head(20 * centres.to(device), torch.zeros(CLASSES, device=device))
        pool.logits = embeddings @ head.weight.T
        pool.probe = lambda: HeadProbe(embeddings, head)
        # Once there is a model, the frozen features are a second array.
        pool.frozen = cache(embeddings.clone)
    return pool


def seconds(run: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and of processor time."""
    clock, processor = time.perf_counter(), time.process_time()
    run()
    return time.perf_counter() - clock, time.process_time() - processor


def selection(name: str, pool: Pool, budget: int, **options: Any) -> Callable[[], object]:
    kind = load_strategy(name)
    return partial(choose, kind(kind.Config(**options)), pool, budget, 0)


def peer_selection(name: str, pool: Pool, budget: int) -> Callable[[], object]:
    from scipy.special import softmax
    from skactiveml import pool as peer
    from skactiveml.base import SkactivemlClassifier

    features, weight = pool.embeddings.cpu().numpy(), pool.model()[0].weight.cpu().numpy()
    labels = np.where(pool.eligible.cpu(), np.nan, pool.labels.cpu())

    class Trained(SkactivemlClassifier):
        def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: None = None) -> "Trained":
            return self

        def predict_proba(self, X: np.ndarray) -> np.ndarray:
            return softmax(X @ weight.T, axis=1)

    strategy = {
        "margin": partial(peer.UncertaintySampling, method="margin_sampling"),
        "coreset": peer.CoreSet,
        "typiclust": partial(peer.TypiClust, k=20),
        "probcover": partial(peer.ProbCover, n_classes=CLASSES, deltas=[RADIUS]),
        "badge": peer.Badge,
        "maxherding": partial(peer.MaxHerding, metric_dict={"gamma": 1.0}),
    }[name]
    model = (
        {"clf": Trained(classes=np.arange(CLASSES)), "fit_clf": False} if name in ("margin", "badge") else {}
    )
    return lambda: strategy(random_state=0).query(features, labels, batch_size=budget, **model)


def beside_peer(arguments: argparse.Namespace, device: torch.device) -> None:
    warnings.filterwarnings("ignore", module="skactiveml")
    print("| Strategy | Pool | scikit-activeml, s | ssal, s | Ratio | Ratio of processor time |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in arguments.strategies or PEER_POOLS:
        size = arguments.pool or PEER_POOLS[name]
        pool = synthetic_pool(size, arguments.labelled, device)
        options = {"radius": RADIUS} if name == "probcover" else {}
        runs = (
            peer_selection(name, pool, arguments.budget),
            selection(name, pool, arguments.budget, **options),
        )
        theirs, ours = (min(seconds(run) for _ in range(arguments.repeats)) for run in runs)
        ratios = f"{theirs[0] / ours[0]:.1f} | {theirs[1] / ours[1]:.1f}"
        print(f"| `{name}` | {size:,} | {theirs[0]:.2f} | {ours[0]:.3f} | {ratios} |", flush=True)


def measure(arguments: argparse.Namespace, device: torch.device) -> None:
    """One strategy, in a process of its own so that the peak is its own. The peak includes the pool."""
    pool = synthetic_pool(arguments.pool or 50_000, arguments.labelled, device)
    run = selection(arguments.only, pool, arguments.budget)
    clock, processor = min(seconds(run) for _ in range(arguments.repeats))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if device.type == "cuda":
        peak = torch.cuda.max_memory_allocated(device)
    print(
        f"| `{arguments.only}` | {clock:.2f} | {processor:.2f} | {peak / 1e9:.2f} | {' '.join(pool.notes)} |"
    )


def each_alone(arguments: argparse.Namespace, device: torch.device) -> None:
    memory = "GPU memory" if device.type == "cuda" else "memory"
    print(
        f"| Strategy | Seconds | Processor seconds | Peak {memory}, GB | Notes |\n|---|--:|--:|--:|---|",
        flush=True,
    )
    for name in arguments.strategies or STRATEGIES:
        if arguments.labelled or not load_strategy(name).needs_model:
            status = subprocess.run([sys.executable, *sys.argv, "--only", name], check=False).returncode
            if status:
                print(f"| `{name}` | | | | Failed with status {status}. |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", action="store_true", help="run beside scikit-activeml")
    parser.add_argument("--pool", type=int, help="images; by default 50,000, or what the peer can hold")
    parser.add_argument("--budget", type=int, default=100)
    parser.add_argument("--labelled", type=int, default=100, help="0 for a cold start")
    parser.add_argument("--strategies", type=lambda names: names.split(","), help="by default all")
    parser.add_argument("--repeats", type=int, default=1, help="report the fastest of this many runs")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.strategies or ()) - set(PEER_POOLS if arguments.peer else STRATEGIES):
        parser.error(f"cannot time {', '.join(sorted(unknown))}")
    device = pick_device(arguments.device)
    if arguments.only:
        return measure(arguments, device)
    size = "" if arguments.peer else f"{arguments.pool or 50_000:,} images, "
    print(f"{describe(device)}; {size}{arguments.labelled:,} labelled, budget {arguments.budget:,}\n")
    (beside_peer if arguments.peer else each_alone)(arguments, device)


if __name__ == "__main__":
    main()
