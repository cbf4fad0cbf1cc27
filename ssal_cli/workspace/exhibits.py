"""Gathering from a project the picked images, and the embeddings for a map."""

import base64
from contextlib import suppress

import numpy as np
import torch

from ssal_cli.common.errors import SsalError
from ssal_cli.compute.devices import pick_device
from ssal_cli.config.resolve import Context, resolve
from ssal_cli.data.images import Images
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.events import BatchSelected
from ssal_cli.project.state import Model, State
from ssal_cli.project.store import Project
from ssal_cli.reporting.exhibits import Gallery, Mark, Pick, Sample, reduced
from ssal_cli.reporting.sampling import shuffled
from ssal_cli.sources.preview import preview
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.predictions import features_for, load_classifier, predict_own
from ssal_cli.workspace.truth import pool_truth

THUMBNAIL_SIDE = 96
CURVES = "curves/values/"
SAMPLED = {Mark.PICKED: 200, Mark.LABELED: 200, Mark.UNLABELED: 5000}


def galleries_of(project: Project, batches: int, size: int) -> list[Gallery]:
    """The first `size` picks of the last batches, newest first."""
    state, ever = project.state, project.images_with_gone
    images = None if state.side is None else Images(ever.digests, ever.read, decoding_of(state))

    def pick(image: int) -> Pick:
        rows, jpeg = ever.rows_of([image]), None
        # From the cache, which is quick, and may still hold an image whose file has gone.
        with suppress(SsalError, OSError):
            if images is not None:
                pixels = images.pixels(rows)[0].transpose(1, 2, 0)
                jpeg = base64.b64encode(preview(pixels, THUMBNAIL_SIDE, state.white)).decode()
        label = state.label_of(image) or ("(skipped)" if image in state.skipped else "(no label)")
        return Pick(image, "" if images is None else ever.paths[rows[0]], label, jpeg)

    return [
        Gallery(event.round, event.strategy, len(event.ids), [*map(pick, event.ids[:size])])
        for event in _selections(state)[::-1][:batches]
    ]


def sample_of(project: Project) -> Sample | None:
    """As the model that picked the last batch saw the pool, or else as the newest does."""
    state, pool = project.state, project.pool
    last = next(reversed(_selections(state)), None)
    model = (state.models.get(last.round) if last else None) or state.model
    # Without a model, backbone features are used only if a strategy has already paid for them.
    if not (model or state.side is None or (last and last.strategy != "random")):
        return None
    ids = shuffled(pool.ids)
    marks = np.where(np.isin(ids, list(state.labels)), Mark.LABELED, Mark.UNLABELED)
    marks[np.isin(ids, last.ids if last else [])] = Mark.PICKED
    chosen = np.concatenate([np.flatnonzero(marks == mark)[:count] for mark, count in SAMPLED.items()])
    ascending, places = np.unique(ids[chosen], return_inverse=True)

    catalog = pool.only(ascending)
    if model:
        origin, embeddings = f"the model of round {model.round}", _embeddings(project, model, catalog)
    else:
        origin = "the frozen backbone" if state.has_images else "the ready-made features"
        embeddings = (
            Encoded.for_settings(catalog, state, resolve({}, Context.of(state))).features.plain().numpy()
        )
    colored_by, labels = _colors(project, model, catalog)
    return Sample(
        origin, colored_by, [labels[each] for each in places], marks[chosen], reduced(embeddings[places])
    )


def curves_of(project: Project) -> dict[str, list[tuple[int, float]]]:
    """The newest model's losses and statistics, as pairs of step and value."""
    if project.state.model is None:
        return {}
    files, curves = project.files_of(project.state.model), {}
    for name in files.arrays():
        if name.startswith(CURVES):
            steps, values = files.array("curves/steps"), files.array(name)
            measured = np.isfinite(values)
            curves[name.removeprefix(CURVES)] = list(
                zip(steps[measured].tolist(), values[measured].tolist(), strict=True)
            )
    return curves


def _embeddings(project: Project, model: Model, catalog: Catalog) -> np.ndarray:
    files = project.files_of(model)
    seen, rows = files.rows_of(catalog.ids)
    if seen.all():
        return files.array("embeddings", rows)
    classifier = load_classifier(project, model)
    batches = features_for(classifier, catalog, pick_device())
    with torch.no_grad():
        return torch.cat([classifier.head(features.cpu()).embeddings for features in batches]).numpy()


def _colors(project: Project, model: Model | None, catalog: Catalog) -> tuple[str, list[str]]:
    """What colours the map, in words, and each image's class by it."""
    state = project.state
    if state.simulation:
        return "true class", pool_truth(project, catalog.ids)
    guesses = predict_own(project, model, catalog, "auto").labels if model else [""] * len(catalog)
    given = state.named(state.labels)
    labels = [given.get(image, guess) for image, guess in zip(catalog.ids.tolist(), guesses, strict=True)]
    return "label, or else predicted class" if model else "label", labels


def _selections(state: State) -> list[BatchSelected]:
    """A round's last batch has replaced its earlier ones."""
    events = (
        event for events in state.rounds.values() for event in events if isinstance(event, BatchSelected)
    )
    return list({event.round: event for event in events}.values())
