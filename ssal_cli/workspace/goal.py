"""Where a project stands with its goal, and how much its model still changes. It needs no torch."""

from collections import Counter
from typing import Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.workspace.goal_outlook import Situation
from ssal_cli.workspace.saved import saved_prediction

NEARLY_ALL = 0.7
"""The share of the pool from which a goal means labelling nearly everything."""
LABELS_TO_JUDGE = 3
"""For each class. With fewer, a model learns faster than its forecast allows for."""


class PoolAccuracy(TypedDict):
    """The share of the whole pool whose given or delivered label is right."""

    estimate: float
    lower: float
    """It holds with a chance of 95%, over all looks."""
    goal: float
    reached: bool
    answers_left: int | None
    """A forecast. There is none before the first model."""
    checks: int
    """How many of the answers were random checks."""
    stage: Literal["teaching", "checking", "reached"]
    warning: str | None


class Signal(TypedDict):
    """Whether labels still teach anything. It needs no goal and no audit, and proves nothing."""

    changed: float | None
    """The share of the unlabelled images whose predicted class the newest model has changed."""
    changed_by: int | None
    """How many labels lay between the two."""
    since_new_class: int
    """Labels since the last that was the first of its class."""
    classes_seen_once: int


class Progress(TypedDict):
    answers: int
    signal: Signal
    pool_accuracy: NotRequired[PoolAccuracy]


def progress(project: Project) -> Progress:
    """By the newest stored model."""
    state = project.state
    result = Progress(answers=state.answers, signal=signal(state))
    if state.goal.accuracy is not None:
        result["pool_accuracy"] = pool_accuracy(project, *stored_prediction(project))
    return result


def stored_prediction(project: Project) -> tuple[np.ndarray, Prediction | None]:
    """The newest stored model's, with its ids. None if the fixed labels were made by a newer one."""
    state, ids = project.state, project.pool.ids
    attempt = state.goal.attempt_in_force(state)
    if state.model is None or (
        attempt and state.model.training.snapshot < attempt.at and not state.model_is_current
    ):
        return ids[:0], None
    seen, prediction = saved_prediction(project, state.model, ids)
    return ids[seen], prediction


def pool_accuracy(project: Project, ids: np.ndarray, prediction: Prediction | None) -> PoolAccuracy:
    """For a project with a goal, by the newest prediction, which has a row for each of `ids`."""
    state, now = project.state, Situation(project, ids, prediction)
    evidence, left = now.evidence, now.answers_left
    assert state.goal.accuracy is not None
    size = max(evidence.size, 1)
    return PoolAccuracy(
        estimate=1 - now.expected_wrong / size,
        lower=(size - evidence.most_wrong) / size,
        goal=state.goal.accuracy,
        reached=evidence.reached,
        answers_left=left,
        checks=sum(not state.is_open(image) for image in state.goal.checked),
        stage="reached" if evidence.reached else "checking" if evidence.attempt else "teaching",
        warning=None if evidence.reached else _warning(now, left),
    )


def _warning(now: Situation, left: int | None) -> str | None:
    evidence = now.evidence
    if now.skipped > evidence.allowed:
        return (
            f"The {now.skipped:,} skipped images count as wrong, and the goal allows {evidence.allowed:,}. "
            "Label some of them, as `other` if no class fits, or lower the goal."
        )
    labels = now.state.labels
    if not (left and len(labels) >= LABELS_TO_JUDGE * len(set(labels.values()))):
        left = now.flawless_plan.cost
    if left >= NEARLY_ALL * now.unanswered and left > now.state.answers:
        return (
            f"This goal means labelling nearly everything: about {left:,} of the {now.unanswered:,} images "
            "that are left. A lower goal takes less, and so may fewer classes or a stronger backbone."
        )
    return None


def signal(state: State) -> Signal:
    drift = state.model.training.drift if state.model else None
    labels = list(state.labels.values())
    counts = Counter(labels)
    newest = labels.index(next(reversed(counts))) if labels else -1
    return Signal(
        changed=drift.changed if drift else None,
        changed_by=drift.labels if drift else None,
        since_new_class=len(labels) - newest - 1,
        classes_seen_once=sum(count == 1 for count in counts.values()),
    )
