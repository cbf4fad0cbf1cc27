"""Searching the pool by example or by text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
from torch import Tensor

from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import Count, checked
from ssal_cli.config.overrides import Overrides
from ssal_cli.config.resolve import Context, resolve
from ssal_cli.features.uncached import embed_pixels
from ssal_cli.ingest.files import faulty_files
from ssal_cli.ingest.progressive import finish
from ssal_cli.labels.paths import Paths, tidy, whole_number
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.store import Project
from ssal_cli.sources.base import read_file
from ssal_cli.sources.decode import UnreadableImage, open_image, to_square
from ssal_cli.workspace import search
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.pools import require_meaningful_features


class Found(TypedDict):
    ids: list[int]
    paths: list[str]
    scores: list[float]


def find(project: Project, text: str, like: Sequence[str], count: int, overrides: Overrides) -> Found:
    """The best matches first. An example is an id, a pool image's path or any image file, and is left out."""
    finish(project)
    count, state, pool = checked(Count, count=count), project.state, project.pool
    if bool(text.strip()) == bool(like):
        raise UsageError("Give either a text to search for, or --like with ids or paths of images.")
    config = resolve(overrides, Context.of(state))
    require_meaningful_features(config.backbone, config.from_scratch)
    if faulty := faulty_files(project):
        pool = pool.only(np.setdiff1d(pool.ids, faulty))
    encoded = Encoded.for_settings(pool, state, config)
    rows, files = _examples(pool, state.parts[0].root, like)
    if (files or not like) and not state.has_images:
        raise UsageError("This project has ready-made features and no images, so only --like ID works.")
    if like:
        scores = search.like(encoded, rows, _features_of(files, encoded) if files else None)
    else:
        scores = search.by_text(state, encoded, text.strip(), count)
    values = scores.cpu().numpy()
    order = np.argsort(-values, kind="stable")
    best = order[~np.isin(order, rows)][:count]
    return Found(
        ids=pool.ids[best].tolist(),
        paths=[pool.paths[row] for row in best],
        scores=values[best].astype(float).round(4).tolist(),
    )


def _examples(pool: Catalog, root: str | None, examples: Sequence[str]) -> tuple[list[int], list[Path]]:
    """The rows of those that are in the pool, and the files of the others."""
    rows, files = [], []
    paths = Paths(dict(enumerate(pool.paths)), root)
    for example in examples:
        file, number = Path(example).expanduser(), whole_number(example)
        if number is not None and not file.is_file():
            if number not in pool:
                raise UsageError(f"No pool image has the id {example}.")
            rows.append(pool.row_of(number))
        elif file.is_file():
            own = paths.beside(file.parent.resolve(), file.name)
            rows += own
            files += [] if own else [file]
        elif len(found := paths.exactly(tidy(example)) or paths.loosely(tidy(example))) == 1:
            rows += found
        elif found:
            raise UsageError(f"{example!r} may be {pool.paths[found[0]]!r} or {pool.paths[found[1]]!r}.")
        else:
            raise UsageError(f"{example!r} is neither an image file, nor the id or path of a pool image.")
    return rows, files


def _features_of(files: list[Path], encoded: Encoded) -> Tensor:
    assert encoded.encoder is not None and encoded.decoding is not None
    pixels = []
    for file in files:
        try:
            pixels.append(to_square(open_image(read_file(file.parent, file.name)), encoded.decoding))
        except UnreadableImage as reason:
            raise UsageError(f"Cannot use {file}: {reason}.") from None
    return embed_pixels(encoded.encoder, np.stack(pixels), encoded.device, encoded.precision)
