"""The process that takes images in and embeds them: quickly first, then as well as the pool affords."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import SsalError
from ssal_cli.common.progress import track, warn
from ssal_cli.config.resolve import Context, resolve
from ssal_cli.ingest.files import set_aside_faulty
from ssal_cli.ingest.progressive import take_more
from ssal_cli.project.change import SettingValues
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.web.background.messages import Embedded
from ssal_cli.web.background.worker import Link
from ssal_cli.workspace.encoded import Encoded

FIRST_IMAGES = 192
"""The first batch is picked from these."""
GROWTH, STEP = 2, 256
"""The learner starts anew when the embedded images have grown by this factor, which is checked every step."""
IDLE_SECONDS, NICENESS = 1, 10


def read(link: Link, folder: Path, overrides: SettingValues) -> None:
    """It stays, for the images that `ssal add` brings later."""
    project = Project(folder)
    while True:
        set_aside_faulty(project)
        best = _best(project.state, overrides)
        quick = best | {"preset": "fast"}
        if _worth_a_quick_pass(project, best, quick):
            _Pass(link, project, quick, "Reading the images").run(shown_early=True)
            try:
                _Pass(link, project, best, "Looking at the images more closely").run(shown_early=False)
            except SsalError as error:
                warn(f"The model stays with the quick encoder. {error}")
        else:
            _Pass(link, project, best, "Reading the images").run(shown_early=True)
        seen = _extent(project.state)
        while _extent(project.state) == seen:
            time.sleep(IDLE_SECONDS)
            project.refresh()


def _best(state: State, overrides: SettingValues) -> SettingValues:
    """The project's encoder, frozen, unless its features mean nothing without training."""
    usable = {"preset": "auto"} if resolve(overrides, Context.of(state)).from_scratch else {}
    return overrides | usable | {"tune": "head"}


def _worth_a_quick_pass(project: Project, best: SettingValues, quick: SettingValues) -> bool:
    state = project.state
    config = resolve(best, Context.of(state))
    was_chosen = config.preset != "auto" or "backbone" in (state.remembered | best)
    if was_chosen or config.encoder_spec == resolve(quick, Context.of(state)).encoder_spec:
        return False
    if config.encoder.download_bytes != 0:
        return True
    embedded = Encoded.for_settings(project.pool, state, config).features.available(
        np.arange(len(project.pool))
    )
    return bool(2 * embedded.sum() < len(embedded) + state.waiting)


def _extent(state: State) -> object:
    return state.parts, state.waiting, set(state.gone)


class _Pass:
    """All images under one encoder, the labelled ones first and the others in random order."""

    def __init__(self, link: Link, project: Project, overrides: SettingValues, title: str) -> None:
        self._link, self._project, self._overrides, self._title = link, project, overrides, title
        self._config = resolve(overrides, Context.of(project.state))
        self._encoder = self._config.encoder  # Kept, so that it is loaded once.
        self._announced, self._more_to_come = 0, True

    def run(self, shown_early: bool) -> None:
        project, state, counted = self._project, self._project.state, 0
        with (
            track(self._title, state.count("pool") + state.waiting) as advance,
            self._link.quietly(),
        ):

            def report(embedded: int) -> None:
                nonlocal counted
                advance(embedded - counted)
                counted = embedded
                if shown_early and embedded >= max(FIRST_IMAGES, GROWTH * self._announced):
                    self._announce(embedded)

            self._embed_pool(report)
            while state.waiting:
                take_more(project)
                self._embed_pool(report)
        if counted != self._announced or self._more_to_come:
            self._announce(counted)

    def _embed_pool(self, report: Callable[[int], None]) -> None:
        pool, state = self._project.pool, self._project.state
        features = replace(Encoded.for_settings(pool, state, self._config), encoder=self._encoder).features
        rows = np.random.default_rng(state.seed).permutation(len(pool))
        rows = rows[~features.available(rows)]
        rows = rows[np.argsort(~np.isin(pool.ids[rows], [*state.labels, *state.pending]), kind="stable")]
        report(len(pool) - len(rows))
        while len(rows):
            step, rows = np.split(rows, [STEP if self._announced else FIRST_IMAGES])
            features.fill(step)
            report(len(pool) - len(rows))

    def _announce(self, embedded: int) -> None:
        self._announced, self._more_to_come = embedded, self._project.state.waiting > 0
        # By name, since what `auto` affords may change as images come in.
        pinned = self._config.model_dump(include={"backbone", "image_size", "fit_positions"})
        self._link.send(Embedded(self._overrides | pinned))
        # From now on nobody waits for this work, so the page and the learner come first.
        if hasattr(os, "nice"):
            os.nice(max(0, NICENESS - os.nice(0)))
