"""One simulated way to a goal, through ssal's own planner, with the truth looked up after every batch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.commands.goal import set_goal
from ssal_cli.commands.init import init
from ssal_cli.config.resolve import Context, resolve, resolve_selection
from ssal_cli.labels.record import record
from ssal_cli.project.store import Project
from ssal_cli.strategies.base import Pool, choose
from ssal_cli.workspace.batch import eligible_rows
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.fitting import Lesson, fit_closed_form
from ssal_cli.workspace.goal import PoolAccuracy, pool_accuracy
from ssal_cli.workspace.goal_asking import ask_next, note_guesses
from ssal_cli.workspace.goal_labels import checked_labels
from ssal_cli.workspace.pools import cold_pool, fitted_pool
from ssal_cli.workspace.truth import pool_truth

Distortion = Callable[[Prediction, float], Prediction]
"""It also gets the goal."""


def overconfident(prediction: Prediction, goal: float) -> Prediction:
    return Prediction(prediction.classes, 5 * prediction.logits, np.zeros_like(prediction.novelty))


def blind(prediction: Prediction, goal: float) -> Prediction:
    """Also, always certain of its least likely class on as many images as the goal allows errors."""
    logits = 5 * prediction.logits
    rows = np.arange(0, len(logits), round(1 / (1 - goal)))
    logits[rows, logits[rows].argmin(1)] = logits[rows].max(1) + 30
    return Prediction(prediction.classes, logits, np.zeros_like(prediction.novelty))


MODELS: dict[str, Distortion] = {
    "default": lambda prediction, goal: prediction,
    "overconfident": overconfident,
    "blind": blind,
}


@dataclass(frozen=True)
class Look:
    answers: int
    truth: float
    shown: PoolAccuracy


class Simulation:
    """It refits in memory, as the labelling page does, and stores no model."""

    def __init__(
        self, folder: Path, source: str, goal: float, seed: int, pool_size: int | None = None
    ) -> None:
        init(folder, source, per_class=0, pool_size=pool_size, seed=seed)
        self.project, self.goal, self.seed = Project(folder), goal, seed
        set_goal(self.project, goal)
        self.ids, state = self.project.pool.ids, self.project.state
        self.truth = np.array(pool_truth(self.project, self.ids))
        self.config = resolve({}, Context.of(state))
        self.encoded = Encoded.for_settings(self.project.pool, state, self.config)

    def run(self, batch: int, distort: Distortion) -> list[Look]:
        """Until the goal is declared."""
        project, ids, looks = self.project, self.ids, []
        strategy = resolve_selection({}).strategy
        while True:
            pool, prediction = self._fit()
            prediction = prediction and distort(prediction, self.goal)
            shown = pool_accuracy(project, ids, prediction)
            looks.append(Look(project.state.answers, self._share_right(prediction), shown))
            ask = ask_next(project, ids, prediction, batch)
            if ask.kind == "done":
                return looks
            images = ask.ids
            if ask.kind == "teach":
                images = ids[
                    choose(strategy, pool, ask.count, 1000 * self.seed + len(looks)).rows.numpy()
                ].tolist()
                note_guesses(project, ids, prediction, images)
            with project.writing(publish=False):
                answers = self.truth[project.pool.rows_of(images)].tolist()
                record(project, dict(zip(images, answers, strict=True)), "oracle")

    def margin_baseline(self, batch: int) -> list[tuple[int, float]]:
        """Logistic regression and margin sampling after a random batch, until the goal is truly met."""
        features = self.encoded.features.plain().float().numpy()
        asked = np.zeros(len(features), bool)
        curve: list[tuple[int, float]] = []
        margins = np.random.default_rng(self.seed).random(len(features))
        while not curve or curve[-1][1] < self.goal:
            asked[np.argsort(np.where(asked, np.inf, margins))[:batch]] = True
            if len(set(self.truth[asked])) > 1:
                model = LogisticRegression(max_iter=300).fit(features[asked], self.truth[asked])
                chances = model.predict_proba(features)
                margins = np.diff(np.partition(chances, -2)[:, -2:])[:, 0]
                right = asked | (model.classes_[chances.argmax(1)] == self.truth)
                curve.append((int(asked.sum()), float(right.mean())))
        return curve

    def _fit(self) -> tuple[Pool, Prediction | None]:
        state, eligible = self.project.state, eligible_rows(self.project)
        if not state.trainable:
            return cold_pool(state, self.encoded, eligible), None
        lesson = Lesson.of(state, self.encoded)
        fit = fit_closed_form(lesson, self.encoded, self.config)
        pool = fitted_pool(state, self.encoded, eligible, lesson.classes, fit.pool, fit.linear)
        return pool, Prediction(lesson.names, fit.pool.logits.numpy(), fit.pool.novelty.numpy())

    def _share_right(self, prediction: Prediction | None) -> float:
        """Of the labels that ssal would deliver now."""
        state, fixed = self.project.state, checked_labels(self.project)
        guesses = prediction.labels if prediction else [""] * len(self.ids)
        delivered = [
            state.label_of(image) or (fixed[image].label if image in fixed else guess)
            for image, guess in zip(self.ids.tolist(), guesses, strict=True)
        ]
        return float((np.array(delivered) == self.truth).mean())
