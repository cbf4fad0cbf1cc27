"""Labelling the pool, or a new folder, with the model."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypedDict

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.common.progress import warn
from ssal_cli.ingest.files import faulty_files
from ssal_cli.ingest.intake import decoding_of, take_images
from ssal_cli.ingest.progressive import finish
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.sources.locate import open_files
from ssal_cli.sources.tables import format_table
from ssal_cli.workspace.goal_labels import checked_labels
from ssal_cli.workspace.predictions import predict_as_exported
from ssal_cli.workspace.replacing import require_unedited, write_unless_edited


class Row(NamedTuple):
    id: int | None
    path: str
    label: str
    confidence: float
    source: str
    model_label: str
    """What the model says, also where a label was given."""
    runner_up: str
    novelty: float


class Predicted(TypedDict):
    out: str
    round: int
    names: bool
    images: int
    given: int


def predict(project: Project, path: Path | None, out: Path, device: str = "auto") -> Predicted:
    require_unedited(project, out, "predict")
    model = project.state.model or project.current_model()
    rows = own_rows(project, device) if path is None else _rows_of_files(project, path, device)
    write_unless_edited(project, out, format_table(Row._fields, rows), "predict")
    given = sum(row.source == "given" for row in rows)
    return Predicted(
        out=str(out.absolute()), round=model.round, names=model.training.names, images=len(rows), given=given
    )


def own_rows(project: Project, device: str = "auto") -> list[Row]:
    """For each of the project's images whose file is intact."""
    finish(project)
    model, images = _newest_model(project), project.images
    faulty = faulty_files(project)
    catalog = images.only(np.setdiff1d(images.ids, faulty)) if faulty else images
    prediction = predict_as_exported(project, model, catalog, device, own=True)
    return list(_rows(project, catalog.ids.tolist(), catalog.paths, prediction))


def _rows_of_files(project: Project, path: Path, device: str) -> list[Row]:
    model = _newest_model(project)
    with TemporaryDirectory() as scratch:
        catalog = _take(project, path, Path(scratch))
        prediction = predict_as_exported(project, model, catalog, device, own=False)
        return list(_rows(project, _own_ids(project, catalog), catalog.paths, prediction))


def _newest_model(project: Project) -> Model:
    model = project.state.model or project.current_model()
    if not project.state.model_is_current:
        warn("The model is older than the labels or the images. `ssal train` brings it up to date.")
    return model


def _rows(project: Project, ids: list[int | None], paths: list[str], prediction: Prediction) -> Iterator[Row]:
    """Labels that a goal's checks have scored are delivered as they were, whatever the model says now."""
    state, checked = project.state, checked_labels(project)
    confidences, novelties = (
        each.astype(float).round(4).tolist() for each in (prediction.confidence, prediction.novelty)
    )
    columns = zip(ids, paths, prediction.labels, confidences, prediction.runners_up, novelties, strict=True)
    for image, path, guess, confidence, runner_up, novelty in columns:
        if given := None if image is None else state.label_of(image):
            yield Row(image, path, given, 1.0, "given", guess, runner_up, novelty)
        elif image in checked:
            yield Row(image, path, *checked[image], "predicted", guess, runner_up, novelty)
        else:
            yield Row(image, path, guess, confidence, "predicted", guess, runner_up, novelty)


def _take(project: Project, path: Path, scratch: Path) -> Catalog:
    decoding, split = decoding_of(project.state), open_files(path)
    found = take_images(str(path), "pool", split, np.arange(len(split.names)), decoding)
    return Catalog(scratch, [found.store(scratch, "pool", "images.h5")])


def _own_ids(project: Project, catalog: Catalog) -> list[int | None]:
    """A file has an id only if it is the very file that the project took in."""
    images = project.images

    def key(among: Catalog, row: int) -> tuple[Path | None, int]:
        file = among.file(row)
        return file and file.resolve(), int(among.digests[row])

    rows = np.flatnonzero(np.isin(images.digests, catalog.digests)).tolist()
    known = {key(images, row): int(images.ids[row]) for row in rows}
    return [known.get(key(catalog, row)) for row in range(len(catalog))]
