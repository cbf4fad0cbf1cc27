"""Gathering from a project the picked images, and the embeddings for a map."""

import base64
from contextlib import suppress

import numpy as np

from ssal_cli.commands.evaluate import pool_truth, shuffled
from ssal_cli.commands.train import configure
from ssal_cli.common.errors import SsalError
from ssal_cli.data.images import Images
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.project.journal import Event
from ssal_cli.project.outputs import saved, saved_logits
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.reporting.exhibits import Gallery, Mark, Pick, Sample, reduced
from ssal_cli.sources.preview import preview
from ssal_cli.workspace.inputs import Inputs

THUMBNAIL_SIDE = 96
SAMPLED = {Mark.PICKED: 200, Mark.LABELED: 200, Mark.UNLABELED: 5000}


def galleries_of(project: Project, batches: int, size: int) -> list[Gallery]:
    """The first `size` picks of the last batches, newest first."""
    state, ever = project.state, project.catalog("ever")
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
        Gallery(event["round"], event["strategy"], len(event["ids"]), [*map(pick, event["ids"][:size])])
        for event in _selections(state)[::-1][:batches]
    ]


def sample_of(project: Project) -> Sample | None:
    """As the model that picked the last batch saw the pool, or else as the newest does."""
    state, pool = project.state, project.pool
    last = next(reversed(_selections(state)), None)
    model = (state.models.get(last["round"]) if last else None) or state.model
    # Without a model, backbone features are used only if a strategy has already paid for them.
    if not (model or state.side is None or (last and last["strategy"] != "random")):
        return None
    ids = shuffled(np.intersect1d(pool.ids, saved(project, model, "ids")) if model else pool.ids)
    marks = np.where(np.isin(ids, list(state.labels)), Mark.LABELED, Mark.UNLABELED)
    marks[np.isin(ids, last["ids"] if last else [])] = Mark.PICKED
    chosen = np.concatenate([np.flatnonzero(marks == mark)[:count] for mark, count in SAMPLED.items()])
    ascending, places = np.unique(ids[chosen], return_inverse=True)

    colored_by, labels = "label", [""] * len(ascending)
    if model:
        origin = f"the model of round {model.round}"
        rows = np.searchsorted(saved(project, model, "ids"), ascending)
        embeddings = saved(project, model, "embeddings", rows)
    else:
        origin = "the ready-made features" if state.side is None else "the frozen backbone"
        embeddings = Inputs(state, pool.only(ascending), configure(project, {})[0]).features.plain().numpy()
    if state.simulation:
        colored_by, labels = "true class", pool_truth(project, ascending)
    else:
        if model:
            columns = saved_logits(project, model, ascending)[1].argmax(1)
            colored_by, labels = "label, or else predicted class", [model.classes[each] for each in columns]
        labels = [
            state.labels.get(image, guess) for image, guess in zip(ascending.tolist(), labels, strict=True)
        ]
    return Sample(
        origin, colored_by, [labels[each] for each in places], marks[chosen], reduced(embeddings[places])
    )


def _selections(state: State) -> list[Event]:
    """A round's last batch has replaced its earlier ones."""
    events = (event for events in state.rounds.values() for event in events if event["event"] == "select")
    return list({event["round"]: event for event in events}.values())
