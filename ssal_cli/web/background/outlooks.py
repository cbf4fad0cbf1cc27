"""From a fit to what the server needs of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.config.resolve import resolve_selection
from ssal_cli.learner import Doubts
from ssal_cli.project.classes import ClassId
from ssal_cli.project.state import State
from ssal_cli.strategies.base import choose
from ssal_cli.training.config import TrainConfig
from ssal_cli.web.background.messages import Outlook, Predicted
from ssal_cli.workspace.batch import answerable_rows
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.fitting import Fit, Lesson
from ssal_cli.workspace.names import text_image_encoder
from ssal_cli.workspace.pools import cold_pool, fitted_pool

GUESSES, PICKS = 5, 48


@dataclass(frozen=True, eq=False)
class Stage:
    """The images that were embedded at one moment, ready to be learnt from."""

    config: TrainConfig
    encoded: Encoded
    whole: bool

    @property
    def ids(self) -> np.ndarray:
        return self.encoded.catalog.ids

    def view_of(self, state: State) -> State:
        """With only the labels of these images."""
        labelled = np.fromiter(state.labels, np.int64, len(state.labels))
        known = labelled[np.isin(labelled, self.ids)].tolist()
        return replace(state, labels={image: state.labels[image] for image in known})


@dataclass(frozen=True)
class Learnt:
    stage: Stage
    lesson: Lesson
    fit: Fit | None
    """None while there are fewer than two classes to tell apart."""
    uses_names: bool

    @cached_property
    def prediction(self) -> Prediction | None:
        if self.fit is None:
            return None
        output = self.fit.pool
        return Prediction(self.lesson.names, output.logits.cpu().numpy(), output.novelty.cpu().numpy())


def outlook_of(state: State, learnt: Learnt) -> Outlook:
    stage, lesson, fit = learnt.stage, learnt.lesson, learnt.fit
    count, eligible = len(stage.ids), answerable_rows(state, stage.encoded.catalog)
    outlook = Outlook(
        events=state.events,
        ids=stage.ids,
        guesses=np.empty((count, 0), np.int32),
        chances=np.empty((count, 0), np.float32),
        novelty=np.ones(count, np.float32),
        picks=_picks(stage.view_of(state), learnt, eligible) if eligible.any() else [],
        encoder=f"{stage.config.backbone} at {stage.config.image_size} px",
        uses_names=learnt.uses_names,
        names_bytes=text_image_encoder().download_bytes,
    )
    if fit is None:
        return outlook
    likeliest, columns = fit.pool.logits.softmax(1).topk(min(GUESSES, len(lesson.classes)))
    guesses = np.array(lesson.classes, np.int32)[columns.cpu().numpy()]
    chances = (likeliest * (1 - fit.pool.novelty[:, None])).cpu().numpy()
    return replace(
        outlook,
        guesses=guesses,
        chances=chances,
        novelty=fit.pool.novelty.cpu().numpy(),
        doubted=_doubted(learnt, fit.doubts) if fit.doubts else {},
        by_class=_by_class(guesses[eligible, 0], chances[eligible, 0]),
    )


def _picks(state: State, learnt: Learnt, eligible: np.ndarray) -> list[int]:
    encoded, fit = learnt.stage.encoded, learnt.fit
    if fit:
        pool = fitted_pool(state, encoded, eligible, learnt.lesson.classes, fit.pool, fit.linear)
    else:
        pool = cold_pool(state, encoded, eligible)
    picks = choose(resolve_selection({}).strategy, pool, min(PICKS, int(eligible.sum())), state.seed)
    return learnt.stage.ids[picks.rows.numpy()].tolist()


def _doubted(learnt: Learnt, doubts: Doubts) -> dict[int, ClassId]:
    images = learnt.stage.ids[doubts.rows.cpu().numpy()].tolist()
    return dict(zip(images, (learnt.lesson.classes[each] for each in doubts.preferred.tolist()), strict=True))


def _by_class(guesses: np.ndarray, chances: np.ndarray) -> dict[ClassId, Predicted]:
    counts, sums = np.bincount(guesses), np.bincount(guesses, chances)
    return {
        ClassId(each): Predicted(int(counts[each]), float(sums[each] / counts[each]))
        for each in np.flatnonzero(counts).tolist()
    }
