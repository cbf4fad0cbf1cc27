"""Gathering from a project what a report shows. Where the model's outputs are saved, it needs no torch."""

import base64
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ssal_cli.common.errors import SsalError
from ssal_cli.data.images import Images
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.events import BatchSelected
from ssal_cli.project.metrics import Metrics
from ssal_cli.project.state import Model, State
from ssal_cli.project.store import Project
from ssal_cli.reporting.exhibits import Gallery, MapSample, Mark, Pick, reduced
from ssal_cli.reporting.sampling import shuffled
from ssal_cli.sources.preview import preview
from ssal_cli.workspace.saved import saved_prediction
from ssal_cli.workspace.truth import pool_truth

THUMBNAIL_SIDE = 96
CURVES = "curves/values/"
SAMPLED = {Mark.PICKED: 100, Mark.LABELED: 100, Mark.UNLABELED: 5000}
SURENESS_SAMPLE = 20_000


def selections(state: State) -> list[BatchSelected]:
    """Newest first. A round's last batch has replaced its earlier ones."""
    events = (
        event for events in state.rounds.values() for event in events if isinstance(event, BatchSelected)
    )
    return list({event.round: event for event in events}.values())[::-1]


def galleries_of(project: Project, batches: Sequence[BatchSelected], size: int) -> list[Gallery]:
    """The first `size` picks of each."""
    state = project.state

    def label(image: int) -> str:
        return state.label_of(image) or ("(skipped)" if image in state.skipped else "(no label)")

    return [
        Gallery(
            batch.round,
            batch.strategy,
            len(batch.ids),
            _pictures(state, project.images_with_gone, {image: label(image) for image in batch.ids[:size]}),
        )
        for batch in batches
    ]


def mistakes_of(project: Project, metrics: Metrics) -> list[tuple[Pick, str]]:
    """Scored images under their true class, each with the class that the model gave it."""
    mistakes, state = metrics.get("mistakes", []), project.state
    catalog = project.test_set if state.count("test") else project.images_with_gone
    pictures = _pictures(state, catalog, {image: truth for image, truth, _ in mistakes})
    return list(zip(pictures, (guess for *_, guess in mistakes), strict=True))


def sureness_of(project: Project, model: Model) -> dict[str, float]:
    """By predicted class, the mean confidence in the unlabelled images."""
    ids = shuffled(project.pool.ids)[:SURENESS_SAMPLE]
    prediction = saved_prediction(project, model, np.setdiff1d(ids, list(project.state.labels)))[1]
    names, groups = np.unique(prediction.labels, return_inverse=True)
    means = np.bincount(groups, prediction.confidence) / np.bincount(groups)
    return dict(zip(names.tolist(), means.tolist(), strict=True))


def sample_of(
    project: Project, model: Model | None, last: BatchSelected | None, most: int | None = None
) -> MapSample | None:
    """The pool as the model embeds it, with the `last` batch marked."""
    state, pool = project.state, project.pool
    # Without a model, backbone features are used only if a strategy has already paid for them.
    if not (model or state.side is None or (last and last.strategy != "random")):
        return None
    ids = shuffled(
        pool.ids[project.files_of(model).rows_of(pool.ids)[0]] if model and model is state.model else pool.ids
    )
    marks = np.where(np.isin(ids, list(state.labels)), Mark.LABELED, Mark.UNLABELED)
    marks[np.isin(ids, last.ids if last else [])] = Mark.PICKED
    chosen = np.concatenate([np.flatnonzero(marks == mark)[:count] for mark, count in SAMPLED.items()])[:most]
    ascending, places = np.unique(ids[chosen], return_inverse=True)

    if model:
        origin = f"the model of round {model.round}"
    else:
        origin = "the frozen backbone" if state.has_images else "the ready-made features"
    embeddings = _embeddings(project, model, ascending)
    colored_by, labels = _colors(project, model, ascending)
    return MapSample(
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


def _pictures(state: State, catalog: Catalog, labels: dict[int, str]) -> list[Pick]:
    if not state.has_images:
        return [Pick(image, "", label, None) for image, label in labels.items()]
    images, picks = Images(catalog.digests, catalog.read, decoding_of(state)), []
    for image, label in labels.items():
        rows, jpeg = catalog.rows_of([image]), None
        # From the cache, which is quick, and may still hold an image whose file has gone.
        with suppress(SsalError, OSError):
            pixels = images.pixels(rows)[0].transpose(1, 2, 0)
            jpeg = base64.b64encode(preview(pixels, THUMBNAIL_SIDE, state.white)).decode()
        picks.append(Pick(image, catalog.paths[rows[0]], label, jpeg))
    return picks


def _embeddings(project: Project, model: Model | None, ids: np.ndarray) -> np.ndarray:
    if model:
        seen, rows = project.files_of(model).rows_of(ids)
        if seen.all():
            return project.files_of(model).array("embeddings", rows)

    import torch

    from ssal_cli.compute.devices import pick_embedding_device
    from ssal_cli.config.resolve import Context, resolve
    from ssal_cli.workspace.encoded import Encoded
    from ssal_cli.workspace.predictions import features_for, load_classifier

    state, catalog = project.state, project.pool.only(ids)
    if model is None:
        return Encoded.for_settings(catalog, state, resolve({}, Context.of(state))).features.plain().numpy()
    classifier = load_classifier(project, model)
    batches = features_for(classifier, catalog, pick_embedding_device())
    with torch.no_grad():
        return torch.cat([classifier.head(features.cpu()).embeddings for features in batches]).numpy()


def _colors(project: Project, model: Model | None, ids: np.ndarray) -> tuple[str, list[str]]:
    """What colours the map, in words, and each image's class by it."""
    state = project.state
    if state.simulation:
        return "true class", pool_truth(project, ids)
    guesses = saved_prediction(project, model, ids)[1].labels if model else [""] * len(ids)
    labels = [state.label_of(image) or guess for image, guess in zip(ids.tolist(), guesses, strict=True)]
    return "label, or else predicted class" if model else "label", labels
