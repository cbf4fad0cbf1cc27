"""The panel's data sets as features, which are embedded once and kept in its folder."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.files import written_aside
from ssal_cli.common.progress import track
from ssal_cli.config.resolve import Context, resolve
from ssal_cli.encoders.base import Encoder
from ssal_cli.features.uncached import embed_pixels
from ssal_cli.learner import Hints, Learner
from ssal_cli.sources.base import Split
from ssal_cli.sources.decode import Decoding, open_image, to_square
from ssal_cli.sources.locate import open_source
from ssal_cli.workspace.names import prompt, rows_to_show, text_image_encoder, text_vectors


class Plan(NamedTuple):
    side: int
    foreign: str
    """The data set whose images are the foreign ones."""
    pool: int | None = None
    test: int | None = None


PLANS = {
    "trashnet": Plan(224, "grocery"),
    "grocery": Plan(224, "trashnet"),
    "plankton": Plan(224, "fashion-mnist", pool=6000),
    "fashion-mnist": Plan(28, "plankton", pool=6000, test=2000),
    "cifar100": Plan(32, "plankton"),
}
CHUNK = 256


class Images(NamedTuple):
    features: Tensor
    truth: Tensor

    def only(self, rows: Tensor | slice) -> "Images":
        return Images(self.features[rows], self.truth[rows])


@dataclass
class DataSet:
    """`data` holds a folder of each name, but for those that ssal knows by name."""

    name: str
    preset: str
    data: Path
    out: Path

    @cached_property
    def pool(self) -> Images:
        return self._images("")

    @cached_property
    def test(self) -> Images:
        """A fifth of the images, where the source has no test set."""
        return self._images("test_")

    @property
    def classes(self) -> list[str]:
        return self._arrays["classes"].tolist()

    def hints(self, learner: Learner) -> Hints:
        """As `--names` gives them, for a learner of the whole pool."""
        names, encoder = self.classes, text_image_encoder()
        rows = rows_to_show(learner, len(names))
        split, chosen = self._splits[0]
        file = f"{self.name}-names-{hashlib.sha256(rows.numpy().tobytes()).hexdigest()[:12]}"
        vectors = self._kept(file, lambda: {"images": self._embed(encoder, split, chosen[rows])})["images"]
        texts = text_vectors(encoder, [prompt(name) for name in names])
        return Hints(rows, encoder.text_scale * F.normalize(torch.from_numpy(vectors).float()) @ texts.T)

    def _images(self, prefix: str) -> Images:
        features, truth = (torch.from_numpy(self._arrays[prefix + key]) for key in ("embeddings", "labels"))
        return Images(features.float(), truth)

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        def compute() -> dict[str, np.ndarray]:
            context = Context(images=len(self._splits[0][1]), side=PLANS[self.name].side)
            encoder = resolve({"preset": self.preset}, context).encoder
            labels = [np.array(split.labels, str)[rows] for split, rows in self._splits]
            arrays = {"classes": np.union1d(*labels)}
            for prefix, (split, rows), names in zip(("", "test_"), self._splits, labels, strict=True):
                arrays[f"{prefix}embeddings"] = self._embed(encoder, split, rows)
                arrays[f"{prefix}labels"] = arrays["classes"].searchsorted(names)
            return arrays

        return self._kept(f"{self.name}-{self.preset}", compute)

    @cached_property
    def _splits(self) -> list[tuple[Split, np.ndarray]]:
        folder, plan, rng = self.data / self.name, PLANS[self.name], np.random.default_rng(0)
        source = open_source(str(folder) if folder.is_dir() else self.name, labeled=True)
        order = rng.permutation(len(source.pool.names))
        if source.test is None:
            return [(source.pool, np.sort(rows)) for rows in np.split(order, [len(order) // 5])[::-1]]
        tested = rng.permutation(len(source.test.names))
        return [(source.pool, np.sort(order[: plan.pool])), (source.test, np.sort(tested[: plan.test]))]

    def _embed(self, encoder: Encoder, split: Split, rows: np.ndarray) -> np.ndarray:
        decoding, features = Decoding(PLANS[self.name].side), []
        with track(f"Embedding {self.name}", len(rows)) as advance:
            for chunk in np.array_split(rows, len(rows) // CHUNK + 1):
                pixels = [to_square(open_image(split.read(split.names[row])), decoding) for row in chunk]
                features.append(embed_pixels(encoder, np.stack(pixels)).half().numpy())
                advance(len(chunk))
        return np.concatenate(features)

    def _kept(self, name: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        file = self.out / f"{name}.npz"
        if not file.exists():
            arrays = compute()
            with written_aside(file) as partial, partial.open("wb") as opened:
                np.savez(opened, allow_pickle=False, **arrays)
        return dict(np.load(file))
