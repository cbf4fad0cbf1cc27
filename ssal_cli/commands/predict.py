"""Labelling the pool, or a new folder, with the model."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ssal_cli.classifier.portable import Portable
from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import write_file
from ssal_cli.common.progress import track, warn
from ssal_cli.compute.devices import upload
from ssal_cli.compute.frozen import frozen
from ssal_cli.data.passes import pass_size
from ssal_cli.ingest.files import faulty_files
from ssal_cli.ingest.intake import decoding_of, take_images
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.outputs import probabilities, saved, saved_logits
from ssal_cli.project.state import Model, Part
from ssal_cli.project.store import Project
from ssal_cli.sources.locate import open_files
from ssal_cli.sources.tables import format_table
from ssal_cli.workspace.inputs import Inputs, config_of, load_network

HEADER = ("id", "path", "label", "confidence", "source")
CLOSE_CALL = 0.03
"""Between the two highest logits, as a share of the largest possible. Half precision moves the gap less."""


def predict(project: Project, path: Path | None, out: Path, device: str = "auto") -> dict[str, Any]:
    state = project.state
    _require_replaceable(out)
    model = state.model or project.current_model()
    if not state.model_is_current:
        warn("The model is older than the labels or the images. `ssal train` brings it up to date.")
    with TemporaryDirectory() as scratch:
        if path is None:
            faulty = faulty_files(project)
            catalog = (
                project.images.only(np.setdiff1d(project.images.ids, faulty)) if faulty else project.images
            )
            ids: list[int | None] = catalog.ids.tolist()
        else:
            catalog = _take(project, path, Path(scratch))
            ids = _own_ids(project, catalog)
        logits = logits_of(project, model, catalog, device, own=path is None)
        beliefs = _settle(project, model, catalog, device, logits)
        rows = []
        for image, name, belief in zip(ids, catalog.paths, beliefs, strict=True):
            given = None if image is None else state.label_of(image)
            answer = model.classes[belief.argmax()], round(float(belief.max()), 4), "predicted"
            rows.append((image, name, *((given, 1.0, "given") if given else answer)))
    write_file(out, format_table(HEADER, rows))
    given_count = sum(row[-1] == "given" for row in rows)
    return {"out": str(out.absolute()), "round": model.round, "images": len(rows), "given": given_count}


def logits_of(project: Project, model: Model, catalog: Catalog, device: str, own: bool) -> np.ndarray:
    """`own` says that the ids are the project's, so that what training saved can be used."""
    logits, seen = np.empty((len(catalog), len(model.classes)), np.float32), np.zeros(len(catalog), bool)
    if own:
        seen, known = saved_logits(project, model, catalog.ids)
        logits[seen] = known
    if not seen.all():
        config = config_of(model, device)
        inputs = Inputs(project.state, catalog.only(catalog.ids[~seen]), config)
        logits[~seen] = inputs.predictor(load_network(project, model, config)).pool().logits.cpu().numpy()
    return logits


def portable(project: Project, model: Model) -> Portable:
    config = config_of(model, "cpu")
    network, images = load_network(project, model, config), Inputs(project.state, project.pool, config).images
    if images is not None and network.encoder is None:
        network.encoder = config.encoder.load()
    return Portable(network, 1 if images is None else images.side)


def _settle(project: Project, model: Model, catalog: Catalog, device: str, logits: np.ndarray) -> np.ndarray:
    """Probabilities. Close calls are made again in float32, so that an exported model decides them alike."""
    beliefs, top = probabilities(logits), np.partition(logits, -2, axis=1)[:, -2:]
    weights, features = (
        saved(project, model, "head_weight"),
        saved(project, model, "embeddings", np.arange(2)),
    )
    largest = np.linalg.norm(weights, axis=1).max() * np.linalg.norm(features, axis=1).max()
    close = np.flatnonzero(top[:, 1] - top[:, 0] < CLOSE_CALL * largest)
    inputs = Inputs(project.state, catalog, config_of(model, device))
    if len(close) and inputs.images is not None:
        batch = pass_size(inputs.config.image_size, inputs.device)
        with (
            frozen(portable(project, model).to(inputs.device)) as exact,
            track("Deciding close calls", len(close)) as advance,
        ):
            for rows in np.split(close, range(batch, len(close), batch)):
                beliefs[rows] = exact(upload(inputs.images.pixels(rows), inputs.device)).cpu().numpy()
                advance(len(rows))
    return beliefs


def _take(project: Project, path: Path, scratch: Path) -> Catalog:
    decoding, split = decoding_of(project.state), open_files(path)
    found = take_images(str(path), "pool", split, np.arange(len(split.names)), decoding)
    return Catalog(scratch, [Part(**found.store(scratch, "pool", "images.h5"))])


def _own_ids(project: Project, catalog: Catalog) -> list[int | None]:
    """A file has an id only if it is the very file that the project took in."""
    images = project.images

    def key(among: Catalog, row: int) -> tuple[Path | None, int]:
        file = among.file(row)
        return file and file.resolve(), int(among.digests[row])

    rows = np.flatnonzero(np.isin(images.digests, catalog.digests)).tolist()
    known = {key(images, row): int(images.ids[row]) for row in rows}
    return [known.get(key(catalog, row)) for row in range(len(catalog))]


def _require_replaceable(out: Path) -> None:
    """A file of that name may well be somebody's labels."""
    if out.is_dir():
        raise UsageError(f"{out} is a folder. Name a CSV file.")
    if out.exists():
        with out.open("rb") as file:
            if not out.is_file() or file.readline(100) not in (b"", format_table(HEADER, [])):
                raise UsageError(f"{out} exists and was not written by `ssal predict`. Choose another --out.")
