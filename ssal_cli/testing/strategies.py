"""What every selection strategy must do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ssal_cli.common.settings import validate
from ssal_cli.compute.host import left_as_found
from ssal_cli.strategies import REGISTRY, load_strategy
from ssal_cli.strategies.base import Head, Pool, Strategy, choose
from ssal_cli.testing.contract import require, rule
from ssal_cli.workspace.probe import LinearProbe

POOLS: dict[str, dict[str, Any]] = {
    "an ordinary pool": {},
    "identical points": {"change": np.ones_like},
    "zero vectors": {"change": np.zeros_like},
    "repeated points": {"change": lambda points: points[np.arange(len(points)) % 7]},
    "one-hot probabilities": {"scale": 1e6},
    "one label": {"labelled": 1},
    "classes with no label": {"seen": 2},
    "many labels": {"labelled": 45, "classes": 3},
}


def make_pool(
    size: int = 120,
    labelled: int = 12,
    classes: int = 6,
    seen: int | None = None,
    scale: float = 1,
    change: Callable[[np.ndarray], np.ndarray] | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Pool:
    """Overlapping classes, of which `seen` have labels. The first rows are labelled, the last tenth held out.

    `scale` sharpens the model, and `change` alters the points.
    """
    rng, seen = np.random.default_rng(seed), seen or classes
    centres = rng.normal(size=(classes, 16))
    points = centres[np.arange(size) % classes] + 1.5 * rng.normal(size=(size, 16))
    embeddings = torch.tensor(change(points) if change else points, dtype=torch.float32, device=device)
    rows = torch.arange(size, device=device)
    labels = torch.where(rows < labelled, rows % seen, -1)
    eligible = (labels < 0) & (rows < size - size // 10)
    pool = Pool(
        embeddings=embeddings, labels=labels, eligible=eligible, classes=classes, frozen=lambda: embeddings
    )
    if labelled:
        weight = torch.tensor(0.2 * scale * centres[: min(seen, labelled)]).to(embeddings)
        pool.head = Head(weight, weight[:, 0].clone())
        probe = LinearProbe(embeddings, pool.head)
        pool.logits, pool.probe = probe.logits(np.arange(size)), lambda: probe
    return pool


@left_as_found()
def check_strategy(strategy: str | type[Strategy], device: str = "cpu", **settings: Any) -> None:
    """`settings` are the strategy's own."""
    kind = load_strategy(REGISTRY.name_of(strategy))
    made = kind(validate(kind.Config, settings))

    def picks_at_every_budget(pool: Pool) -> None:
        for budget in (1, 7, len(pool.candidates)):
            choose(made, pool, budget, seed=0)

    for case, shape in POOLS.items():
        with rule(f"It picks distinct eligible rows with finite scores, given {case}"):
            picks_at_every_budget(make_pool(60, **shape, device=device))
    if not kind.needs_model:
        with rule("It works before there is a model, unless it sets `needs_model`"):
            picks_at_every_budget(replace(make_pool(60, labelled=0, device=device), classes=0))
            picks_at_every_budget(replace(make_pool(60, device=device), head=None, logits=None, probe=None))

    pool, untouched = make_pool(labelled=30, device=device), make_pool(labelled=30, device=device)
    first = choose(made, pool, 9, seed=3)
    with rule("It changes nothing in the pool"):
        for field in ("embeddings", "labels", "eligible", "logits"):
            require(torch.equal(getattr(pool, field), getattr(untouched, field)), f"`{field}` has changed")
        require(all(map(torch.equal, pool.model()[0], untouched.model()[0])), "`head` has changed")
    with rule("All its randomness comes from `rng`"):
        torch.manual_seed(1)
        require(all(map(torch.equal, first, choose(made, pool, 9, seed=3))), "one seed gave two results")
