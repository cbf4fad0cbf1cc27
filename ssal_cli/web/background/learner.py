"""The process that holds the live model, and answers the server's questions about it."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import numpy as np
import torch
from torch.nn import functional as F

from ssal_cli.commands.audit import draw_audit
from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import track
from ssal_cli.config.resolve import Context, resolve, to_remember
from ssal_cli.geometry.distances import blocks
from ssal_cli.project.change import SettingValues
from ssal_cli.project.events import ModelTrained
from ssal_cli.project.store import Project
from ssal_cli.reporting.exhibits import lay_out, reduced
from ssal_cli.training.config import TrainConfig
from ssal_cli.web.background.live_model import LiveModel
from ssal_cli.web.background.messages import PoolMap, Scores
from ssal_cli.web.background.outlooks import Learnt, Stage
from ssal_cli.web.background.worker import Link
from ssal_cli.workspace import search
from ssal_cli.workspace.goal_asking import Ask, ask_next, note_guesses
from ssal_cli.workspace.storing import Run, store_model

MAP_POINTS, LEAST_MAP_POINTS = 2500, 5
NEIGHBOURS = 8


def learn(link: Link, folder: Path, overrides: SettingValues) -> NoReturn:
    model = LiveModel(link, folder)
    link.in_thread(model.follow_answers)
    link.in_thread(model.follow_names)
    link.answer_with(Questions(link, model, overrides))


class Questions:
    """Each public method is one that `Supervisor.ask` can name."""

    def __init__(self, link: Link, model: LiveModel, overrides: SettingValues) -> None:
        self._link, self._model, self._overrides = link, model, overrides
        self._preparing, self._mapping = threading.Lock(), threading.Lock()
        self._project, self._planning = Project(model.project.folder), threading.Lock()
        """One of their own for the goal's questions, which must not wait for a fit."""
        self._coming: SettingValues | None = None
        self._map: tuple[Stage, PoolMap] | None = None

    def take_in(self, overrides: SettingValues) -> None:
        """Of several calls that wait for one another, only one has work left."""
        self._coming = overrides
        with self._preparing:
            coming, self._coming = self._coming, None
            if coming is not None:
                self._link.vital(lambda: self._model.take_in(coming))

    def towards_goal(self, most: int) -> Ask:
        learnt = self._learnt()
        with self._planning:
            return ask_next(self._project, learnt.stage.ids, learnt.prediction, most)

    def handed_out(self, images: list[int]) -> None:
        learnt = self._learnt()
        with self._planning:
            note_guesses(self._project, learnt.stage.ids, learnt.prediction, images)

    def audit(self, count: int) -> None:
        with suppress(UsageError):  # Without a model, it is drawn evenly.
            self.store()
        draw_audit(Project(self._project.folder), count)

    def like(self, images: list[int]) -> Scores:
        stage = self._learnt().stage
        return Scores(stage.ids, search.like(stage.encoded, _rows(stage, images)).cpu().numpy())

    def by_text(self, text: str) -> Scores:
        stage, state = self._learnt().stage, Project(self._project.folder).state
        return Scores(stage.ids, search.by_text(state, stage.encoded, text).cpu().numpy())

    def neighbours(self, image: int) -> list[int]:
        """The labelled images that are most like this one."""
        learnt = self._learnt()
        points, labelled = learnt.stage.encoded.learner.embeddings, learnt.lesson.task.labeled_rows
        (row,) = _rows(learnt.stage, [image])
        others = labelled[labelled != row]
        nearest = F.cosine_similarity(points[others], points[row, None]).topk(min(NEIGHBOURS, len(others)))
        return learnt.stage.ids[others[nearest.indices.cpu()].numpy()].tolist()

    def pool_map(self) -> PoolMap:
        stage = self._learnt().stage
        with self._mapping:
            if self._map is None or self._map[0] is not stage:
                self._map = stage, _map_of(stage)
            return self._map[1]

    def store(self) -> None:
        """Make the live model the project's, unless that is up to date. Raises UsageError if it cannot be."""
        model, project = self._model, self._model.project
        with self._preparing, model.turn, project.training():
            state = project.state
            learnt = model.refit()
            stage, lesson, fit, uses_names = learnt.stage, learnt.lesson, learnt.fit, learnt.uses_names
            config = stage.config.model_copy(update={"names": uses_names})
            if state.model and state.model_is_current and not _is_outdone(state.model.training, config):
                return
            if fit is None:
                raise UsageError("A model needs labels of two classes or more.")
            if state.waiting or not np.array_equal(stage.ids, project.pool.ids):
                raise UsageError("Not all of the images have been read yet.")
            remembered = to_remember(
                resolve(self._overrides, Context.of(state)), self._overrides, Context.of(state)
            )
            store_model(project, Run(config, remembered, stage.encoded, lesson), fit)

    def _learnt(self) -> Learnt:
        assert self._model.learnt is not None
        return self._model.learnt


def _is_outdone(stored: ModelTrained, live: TrainConfig) -> bool:
    """Whether the names, or the encoder that the pool affords, have become ready since it was stored."""
    settings = stored.settings
    other_encoder = (settings["backbone"], settings["image_size"]) != (live.backbone, live.image_size)
    has_gained = (other_encoder and live.preset == "auto") or (live.names and not stored.names)
    return bool(settings.get("closed_form")) and has_gained


def _rows(stage: Stage, images: list[int]) -> torch.Tensor:
    if not np.isin(images, stage.ids).all():
        raise UsageError("The model has not seen this image: it is held out, or has not been read yet.")
    return torch.from_numpy(stage.encoded.catalog.rows_of(images))


def _map_of(stage: Stage) -> PoolMap:
    embeddings = stage.encoded.learner.embeddings
    if len(embeddings) < LEAST_MAP_POINTS:
        raise UsageError("There are too few images for a map.")
    rows = np.sort(np.random.default_rng(0).permutation(len(embeddings))[:MAP_POINTS])
    points = F.normalize(embeddings[rows])
    with track("Drawing the map", 1):
        places = lay_out(reduced(points.cpu().numpy()))
        nearest = torch.cat(
            [(embeddings[block] @ points.T).argmax(1) for block in blocks(embeddings, len(points))]
        )
    places = (places - places.min(0)) / np.ptp(places, axis=0).clip(min=1e-6)
    return PoolMap(stage.ids[rows], places, stage.ids, stage.ids[rows][nearest.cpu().numpy()])
