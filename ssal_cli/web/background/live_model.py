"""The model that follows a project's answers, in memory."""

import threading
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import torch

from ssal_cli.common.progress import warn
from ssal_cli.config.resolve import Context, resolve
from ssal_cli.learner import Hints
from ssal_cli.project.change import SettingValues
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.web.background.messages import Standing
from ssal_cli.web.background.outlooks import Learnt, Stage, outlook_of
from ssal_cli.web.background.worker import Link, describe
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.fitting import Lesson, fit_closed_form
from ssal_cli.workspace.goal import pool_accuracy
from ssal_cli.workspace.names import hints_from_names

WATCH_SECONDS, NAMES_WATCH_SECONDS = 0.02, 0.3


class Named(NamedTuple):
    """What the text-image encoder said of some images. By id, since rows change with the stage."""

    about: object
    ids: np.ndarray
    hints: Hints


class LiveModel:
    def __init__(self, link: Link, folder: Path) -> None:
        self.project, self.turn = Project(folder), threading.Lock()
        """Whoever uses the project holds the turn."""
        self.stage: Stage | None = None
        self.learnt: Learnt | None = None
        self._link, self._folder = link, folder
        self._named: Named | None = None

    def take_in(self, overrides: SettingValues) -> None:
        """Prepare the images that are embedded by now. The stage before serves meanwhile."""
        project = Project(self._folder)
        state, pool, config = project.state, project.pool, resolve(overrides, Context.of(project.state))
        ready = Encoded.for_settings(pool, state, config).features.available(np.arange(len(pool)))
        if not ready.any():  # Larger images have come, so all are being decoded anew.
            return
        encoded = Encoded.for_settings(pool if ready.all() else pool.only(pool.ids[ready]), state, config)
        _ = encoded.learner
        self.stage = Stage(config, encoded, whole=bool(ready.all()) and not state.waiting)

    def follow_answers(self) -> NoReturn:
        state, learnt_from, seen = self.project.state, None, None
        while True:
            time.sleep(WATCH_SECONDS)
            with self.turn, self._link.quietly():
                self.project.refresh()
                if self.stage is None:
                    continue
                inputs = self.stage, id(self._named), state.training_changed_at, state.names_changed_at
                if inputs != learnt_from:
                    self.refit()
                assert self.learnt is not None
                if seen is None or (inputs, state.answers) != (learnt_from, seen[1]):
                    self._link.send(outlook_of(state, self.learnt))
                if (inputs, state.answers, state.events) != seen:
                    self._link.send(self._standing(self.learnt))
                learnt_from, seen = inputs, (inputs, state.answers, state.events)

    def follow_names(self) -> NoReturn:
        """The text-image encoder is slow, so the fits go without its hints until they are there."""
        project, tried = Project(self._folder), None
        while True:
            time.sleep(NAMES_WATCH_SECONDS)
            project.refresh()
            state, stage = project.state, self.stage
            if not (stage and state.remembered.get("names")):
                tried = None
                continue
            lesson = Lesson.of(stage.view_of(state), stage.encoded, all_classes=True)
            wanted = _about(state, lesson), stage if stage.whole else None
            if wanted != tried and len(lesson.classes) > 1:
                tried = wanted
                try:
                    hints = hints_from_names(state, lesson, stage.encoded)
                    self._named = Named(wanted[0], stage.ids[hints.rows.cpu().numpy()], hints)
                except Exception as error:
                    warn(f"The class names cannot be used. {describe(error)}")

    def refit(self) -> Learnt:
        """The caller holds the turn."""
        stage = self.stage
        assert stage is not None
        state = stage.view_of(self.project.state)
        lesson = Lesson.of(state, stage.encoded, all_classes=True)
        hints = self._hints(stage, state, lesson)
        if hints is None:
            lesson = Lesson.of(state, stage.encoded)
        fit = fit_closed_form(lesson, stage.encoded, stage.config, hints) if len(lesson.classes) > 1 else None
        self.learnt = Learnt(stage, lesson, fit, hints is not None)
        return self.learnt

    def _standing(self, learnt: Learnt) -> Standing:
        if self.project.state.goal.accuracy is None:
            return Standing(None)
        return Standing(pool_accuracy(self.project, learnt.stage.ids, learnt.prediction))

    def _hints(self, stage: Stage, state: State, lesson: Lesson) -> Hints | None:
        named = self._named
        if not (named and state.remembered.get("names") and named.about == _about(state, lesson)):
            return None
        if not np.isin(named.ids, stage.ids).all():
            return None
        rows = torch.from_numpy(stage.encoded.catalog.rows_of(named.ids))
        return named.hints._replace(rows=rows.to(stage.encoded.device))


def _about(state: State, lesson: Lesson) -> object:
    """All that the hints depend on, apart from the images."""
    return lesson.classes, lesson.names, [state.classes.description(each) for each in lesson.classes]
