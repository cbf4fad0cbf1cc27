"""What every semi-supervised method must do."""

import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.errors import Interrupted
from ssal_cli.compute.host import left_as_found
from ssal_cli.config.resolve import resolve
from ssal_cli.data.batch import Task
from ssal_cli.data.images import Images
from ssal_cli.features.store import ReadyFeatures
from ssal_cli.methods import REGISTRY, load_method
from ssal_cli.methods.base import Method
from ssal_cli.testing.contract import require, rule
from ssal_cli.training.checkpoint import Checkpoint
from ssal_cli.training.trainer import Trained, Trainer

POOL, WIDTH, SIDE = 24, 64, 8
MOST_STOPS = 100


class Clusters(ReadyFeatures):
    """Stands for both the images and the cached features of a pool. Row i is of class i % classes."""

    augmented, side = True, SIDE

    def __init__(self, classes: int, size: int = POOL, noise: float = 1) -> None:
        rng = np.random.default_rng(0)
        self.truth = np.arange(size) % classes
        centres = rng.normal(size=(classes, WIDTH))
        self._points = centres[self.truth] + noise * rng.normal(size=(size, WIDTH))
        self._pixels = rng.integers(0, 256, (size, 3, SIDE, SIDE), dtype=np.uint8)
        super().__init__(lambda: self._points.astype(np.float32))

    def __len__(self) -> int:
        return len(self.truth)

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        return self._pixels[rows]

    def strong(self, rows: np.ndarray, view: int) -> Tensor:
        noise = np.random.default_rng([1, view]).normal(size=self._points.shape)
        return torch.tensor((self._points + noise)[rows], dtype=torch.float32)


def tiny_trainer(
    name: str,
    tune: str = "head",
    overrides: Mapping[str, Any] | None = None,
    classes: int = 4,
    labeled: tuple[int, ...] | None = None,
    device: str = "cpu",
    steps: int = 4,
) -> Trainer:
    """A few steps of 4 + 8 images, with these rows labelled. Methods with generations get two rounds."""
    settings: dict[str, Any] = {"ssl": name, "tune": tune, "preset": "fast", "device": "cpu"}
    settings |= {"backbone": "wrn-10-1", "weights": "random", "image_size": SIDE}
    settings |= {"network.adapter_width": 16, "realign.queue": 2}
    settings["precision"] = "auto" if device == "cuda" else "float32"
    for stage in ("head", "lora", "full"):
        settings |= {f"{stage}.steps": steps, f"{stage}.labeled_batch": 4, f"{stage}.unlabeled_ratio": 2}
    if "rounds" in load_method(name).Config.model_fields:
        settings["method.rounds"] = 2
    rows = torch.tensor(labeled or range(2 * classes))
    task, pool = Task(classes, POOL, rows, rows % classes), Clusters(classes)
    where = torch.device("cuda", 0) if device == "cuda" else torch.device(device)
    return Trainer(resolve({**settings, **(overrides or {})}), task, pool, cast(Images, pool), where)


class Impatient(Checkpoint):
    """Is told to stop at the third chance to save."""

    offers = 0

    def offer(self, state: Callable[[], dict[str, Any]], last: bool = False) -> None:
        self.offers += 1
        if self.offers == 3:
            signal.raise_signal(signal.SIGTERM)
        super().offer(state, last)


def run_in_pieces(make_trainer: Callable[[], Trainer], path: Path) -> tuple[Trained, int]:
    """The result of a run that is stopped again and again, and how often it was."""
    for stops in range(MOST_STOPS):
        try:
            return make_trainer().run(Impatient(path, "run")), stops
        except Interrupted:
            continue
    raise AssertionError("The run makes no progress.")


@left_as_found()
def check_method(method: str | type[Method], **settings: Any) -> None:
    """`settings` are the method's own. Call it in the main thread, since it stops runs by a signal."""
    name = REGISTRY.name_of(method)
    own = {f"method.{key}": value for key, value in settings.items()}

    def require_finite(trained: Trained) -> None:
        require(trained.predictor.pool().logits.isfinite().all(), "the logits are not finite")
        require(np.isfinite([*trained.log.values()]).all(), "a loss or a logged value is not finite")

    for tune, inputs in (("head", "cached features"), ("full", "images")):
        with rule(f"It trains on {inputs} of two classes"):
            require_finite(tiny_trainer(name, tune, own, classes=2, steps=2).run())
        with rule(f"It trains on {inputs} while a class has no label"):
            require_finite(tiny_trainer(name, tune, own, labeled=(0, 1, 4), steps=2).run())
        with rule("A step reads no tensor's value, and makes its tensors on the batch's device"):
            # Tensors on `meta` have no values, so reading one or mixing in a host tensor fails.
            trainer = tiny_trainer(name, tune, own, device="meta")
            loop = trainer.build_loop(len(trainer.phases) - 1, torch.ones(POOL))
            loop.backward(loop.batch())

    with rule("It resumes exactly, so it keeps its state in buffers"), TemporaryDirectory() as folder:
        whole = tiny_trainer(name, "lora", own).run()
        pieces, _ = run_in_pieces(lambda: tiny_trainer(name, "lora", own), Path(folder, "checkpoint"))
        require(torch.equal(pieces.predictor.pool().logits, whole.predictor.pool().logits), "the runs differ")
