"""Selection by ssal and by scikit-activeml, on clustered synthetic features."""

import resource
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.bench import Bench
from benchmarks.command import RSS_BYTES
from benchmarks.synthetic import CLASSES, synthetic_pool
from benchmarks.timing import seconds_per_call
from ssal_cli.compute.devices import inner, pick_device
from ssal_cli.strategies import load_strategy
from ssal_cli.strategies.base import Pool, choose

RADIUS = 0.9
WARM_UP_POOL = 500
WITH_MODEL = ("margin", "badge")
"""The peer computes the head's outputs as it selects, so ssal is timed with that work too."""


def both_sides(bench: Bench, name: str, size: int) -> tuple[float, float]:
    """The peer's seconds and ssal's. Each warms up on a small pool, since a large one can take a minute."""
    warnings.filterwarnings("ignore", module="skactiveml")
    sizes, device = bench.sizes, torch.device("cpu")
    options: dict[str, Any] = {"radius": RADIUS} if name == "probcover" else {}

    def seconds(side: Callable[[str, Pool, int], Callable[[], object]]) -> float:
        side(name, synthetic_pool(sizes.labelled + WARM_UP_POOL, sizes.labelled, device), 2)()
        work = side(name, synthetic_pool(size, sizes.labelled, device), sizes.budget)
        return seconds_per_call(work, bench, warm=True)

    return seconds(peer_selection), seconds(partial(selection_from_features, **options))


def alone(bench: Bench, name: str) -> tuple[float, float, str]:
    """Seconds, peak gigabytes with the pool, and the strategy's notes."""
    pool = synthetic_pool(bench.sizes.pool, bench.sizes.labelled, pick_device(bench.device))
    seconds = seconds_per_call(selection(name, pool, bench.sizes.budget), bench, warm=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_BYTES
    if bench.device != "cpu":
        peak = torch.cuda.max_memory_allocated()
    return seconds, peak / 1e9, " ".join(pool.notes)


def selection(name: str, pool: Pool, budget: int, **options: Any) -> Callable[[], object]:
    kind = load_strategy(name)
    return partial(choose, kind(kind.Config(**options)), pool, budget, 0)


def selection_from_features(name: str, pool: Pool, budget: int, **options: Any) -> Callable[[], object]:
    select = selection(name, pool, budget, **options)

    def work() -> object:
        if name in WITH_MODEL:
            pool.logits = inner(pool.embeddings, pool.model()[0].weight)  # As the default learner does.
        return select()

    return work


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
    model = {"clf": Trained(classes=np.arange(CLASSES)), "fit_clf": False} if name in WITH_MODEL else {}
    return lambda: strategy(random_state=0).query(features, labels, batch_size=budget, **model)
