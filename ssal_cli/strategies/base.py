"""What a strategy is given, what it returns, and the one place where both are checked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import Settings
from ssal_cli.geometry.graph import Remember, compute_afresh
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.strategies import DEFAULT


class Head(NamedTuple):
    """logits = embeddings @ weight.T + bias, for the classes that have a label."""

    weight: Tensor
    bias: Tensor


class Probe(Protocol):
    """The trained model, for strategies that have to run it again."""

    @property
    def size(self) -> int:
        """How many images it can afford to score."""

    @property
    def variant(self) -> str | None:
        """A note to record, where it stands in for the whole network on real images."""

    def weights(self) -> list[Tensor]:
        """The trained weight tensors themselves. The caller may change them, and puts them back."""

    def logits(self, rows: np.ndarray) -> Tensor:
        """In true float32 and evaluation mode, from the same inputs on every call."""

    def augmented_logits(self, rows: np.ndarray, view: int) -> Tensor:
        """Under a different augmentation for each view number, counted from 0."""


@dataclass(kw_only=True)
class Pool:
    """One row an image. All tensors are on one device, and a strategy changes none of them."""

    embeddings: Tensor
    """As the head receives them, or the frozen features when there is no model."""
    labels: Tensor
    """The class index, or -1."""
    eligible: Tensor
    """True for rows that may be picked."""
    classes: int
    frozen: Callable[[], Tensor]
    """The backbone's features, which are the same in every round."""
    head: Head | None = None
    logits: Tensor | None = None
    novelty: Tensor | None = None
    """The model's chance that each image is of no labelled class."""
    none_of_these: int | None = None
    """The column of the logits for images that belong to no class."""
    wanted: int | None = None
    """The column of the logits whose class the user wants more images of. Only `auto` heeds it."""
    smoothed: Callable[[], Tensor] | None = None
    """The `embeddings` of the caller's `Learner`. Without them `auto` prepares its own from `frozen`."""
    probe: Callable[[], Probe] | None = None
    remember: Remember = compute_afresh
    notes: list[str] = field(default_factory=list)
    """Each approximation, variant or sample that the last selection used."""

    @property
    def candidates(self) -> Tensor:
        return self.eligible.nonzero()[:, 0]

    @property
    def labelled(self) -> Tensor:
        return (self.labels >= 0).nonzero()[:, 0]

    @property
    def has_model(self) -> bool:
        return self.head is not None and self.logits is not None

    def model(self) -> tuple[Head, Tensor]:
        """The head and the logits."""
        if self.head is None or self.logits is None:
            raise _no_model()
        return self.head, self.logits

    def sample(self, rows: Tensor, size: int, rng: np.random.Generator) -> Tensor:
        """The rows, or a recorded sample of them if there are more than `size`; in ascending order."""
        if len(rows) <= size:
            return rows
        self.notes.append(f"Chose among a random sample of {size:,} of the {len(rows):,} candidates.")
        return sample_rows(rows, size, rng).sort().values

    def probed(self, budget: int, limit: int, rng: np.random.Generator) -> tuple[Probe, Tensor]:
        """The model, and as many candidates as it and the caller can afford to score."""
        if self.probe is None:
            raise _no_model()
        probe = self.probe()
        if probe.variant:
            self.notes.append(probe.variant)
        return probe, self.sample(self.candidates, max(min(probe.size, limit), 2 * budget), rng)


class Picks(NamedTuple):
    rows: Tensor
    """Into the pool, in pick order."""
    scores: Tensor
    """What the strategy ranked each pick by. Not comparable between strategies."""

    @classmethod
    def highest(cls, rows: Tensor, scores: Tensor, budget: int) -> "Picks":
        """The rows with the highest scores; the lower row wins a tie."""
        order = scores.argsort(descending=True, stable=True)[:budget]
        return cls(rows[order], scores[order])


class Strategy:
    class Config(Settings):
        pass

    needs_model: ClassVar[bool] = False

    def __init__(self, config: Config) -> None:
        self.config = config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        """Pick `budget` distinct eligible rows. `choose` has checked that there are enough."""
        raise NotImplementedError


def require_choosable(strategy: Strategy, left: int, budget: int, has_model: bool) -> None:
    """It needs no features, so a command can call it before it loads any."""
    if not left:
        raise UsageError("No image is left to select. Add more with `ssal add`.")
    if not 1 <= budget <= left:
        raise UsageError(f"The budget must be from 1 to {left:,}, the images left to select, not {budget:,}.")
    if strategy.needs_model and not has_model:
        raise _no_model()


def choose(strategy: Strategy, pool: Pool, budget: int, seed: int) -> Picks:
    """Run a strategy on a checked pool. The picks come back on the CPU, and `pool.notes` is filled."""
    require_choosable(strategy, int(pool.eligible.sum()), budget, pool.has_model)
    require_finite(pool.embeddings, "features")
    pool.notes.clear()
    if pool.logits is not None:
        require_finite(pool.logits, "logits")
        if strategy.needs_model and pool.logits.shape[1] < 2:
            pool.notes.append(f"The model knows one class, so it is sure of every image. Try `{DEFAULT}`.")
    with torch.no_grad():
        rows, scores = strategy.select(pool, budget, np.random.default_rng(seed))
    distinct = len(rows) == len(scores) == len(rows.unique()) == budget
    if not (distinct and rows.min() >= 0 and pool.eligible[rows].all() and scores.isfinite().all()):
        raise RuntimeError(
            f"{type(strategy).__name__} did not pick {budget} distinct eligible rows with scores."
        )
    return Picks(rows.cpu(), scores.double().cpu())


def require_finite(values: Tensor, name: str) -> Tensor:
    # Lengths also catch values so large that their distances would overflow.
    broken = ~torch.linalg.vector_norm(values, dim=1).isfinite()
    if broken.any():
        raise UsageError(
            f"The {name} of {int(broken.sum()):,} of {len(values):,} images are not finite (NaN, infinite or "
            "overflowing). Correct the source's features, or train again with a lower learning rate."
        )
    return values


def _no_model() -> UsageError:
    return UsageError(
        "This strategy needs a trained model, and there is none yet. Run `ssal train` first, "
        f"or use `--strategy {DEFAULT}`, which works with no labels at all."
    )
