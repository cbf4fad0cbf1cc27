"""What a report shows of the images themselves. A comparison keeps it when it deletes a project."""

import json
from dataclasses import asdict, dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from ssal_cli.project.hdf5 import read_array, read_texts, write_arrays

DIMENSIONS = 50
PERPLEXITY = 30


class Mark(IntEnum):
    UNLABELED = 0
    LABELED = 1
    PICKED = 2


@dataclass
class Pick:
    id: int
    path: str
    label: str
    jpeg: str | None
    """In base 64. None where there is no image to show."""


@dataclass
class Gallery:
    round: int
    strategy: str
    count: int
    """Of the whole batch, which `picks` may only begin."""
    picks: list[Pick]


@dataclass
class MapSample:
    """Pool images to draw a map of: the marked ones, then others in random order."""

    origin: str
    """What embedded them, in words."""
    colored_by: str
    labels: list[str]
    """Empty where nothing is known."""
    marks: np.ndarray
    embeddings: np.ndarray


def reduced(embeddings: np.ndarray) -> np.ndarray:
    """The leading principal components of the directions, which is all that t-SNE needs."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    directions = normalize(embeddings - embeddings.mean(0))
    if min(directions.shape) > DIMENSIONS:
        directions = PCA(DIMENSIONS, random_state=0).fit_transform(directions)
    return directions.astype(np.float16)


def lay_out(embeddings: np.ndarray) -> np.ndarray:
    """Two dimensions by t-SNE."""
    from sklearn.manifold import TSNE

    points = embeddings.astype(np.float32)
    # Its usual start, from two principal components, needs that many and some spread.
    start = "pca" if points.shape[1] > 1 and np.ptp(points, axis=0).any() else "random"
    perplexity = min(PERPLEXITY, (len(points) - 1) / 3)
    return TSNE(perplexity=perplexity, init=start, max_iter=400, angle=0.8, random_state=0).fit_transform(
        points
    )


def keep(file: Path, galleries: list[Gallery], sample: MapSample) -> None:
    texts = {"origin": [sample.origin, sample.colored_by], "labels": sample.labels}
    texts["galleries"] = [json.dumps(asdict(gallery)) for gallery in galleries]
    write_arrays(file, {**texts, "marks": sample.marks, "embeddings": sample.embeddings})


def kept(file: Path) -> tuple[list[Gallery], MapSample]:
    marks, embeddings = (read_array(file, name, "Delete it.") for name in ("marks", "embeddings"))
    origin, colored_by = read_texts(file, "origin")
    galleries = [
        Gallery(**stored | {"picks": [Pick(**pick) for pick in stored["picks"]]})
        for stored in map(json.loads, read_texts(file, "galleries"))
    ]
    return galleries, MapSample(origin, colored_by, read_texts(file, "labels"), marks, embeddings)
