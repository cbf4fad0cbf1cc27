"""What to ask next on the way to a goal."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.goal.bound import draw
from ssal_cli.goal.plan import Plan
from ssal_cli.project.change import Labels
from ssal_cli.project.evidence import places_in
from ssal_cli.project.goal import AttemptBegun, AttemptEnded, ChecksDrawn, GuessesNoted
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.store import Project
from ssal_cli.workspace.goal_outlook import Situation

FEWEST = 5
"""Smaller batches are not worth a turn."""
FIX_WITHIN, CHECKED_FIRST = 0.15, 0.4
"""Labels are fixed once the answers left to plan are this share of those given, and this share of the checks
then comes before them. So few answers teach little, and checks show how many are really needed."""
TAUGHT, SPREAD_SHARE = 600, 0.07
"""After so many hard answers, one more mends its own image and teaches little, so the likeliest errors come
first. That share is drawn from all doubts instead, which keeps the estimate honest."""


@dataclass(frozen=True)
class Ask:
    kind: Literal["teach", "answer", "check", "done"]
    """`teach` leaves the choice of `count` images to a strategy. `answer` and `check` name them."""
    count: int
    ids: list[int]


def ask_next(
    project: Project, ids: np.ndarray, prediction: Prediction | None, most: int, own_strategy: bool = False
) -> Ask:
    """At most `most` images, from the newest prediction for `ids`. It commits what it fixes and draws.

    Checks that are still open come first, so it can be called at any time. If only skipped images stand
    between the pool and its goal, the answer is to teach 0. With `own_strategy`, all teaching is left to it.
    """
    with project.writing(publish=False):
        state, now = project.state, Situation(project, ids, prediction)
        if now.evidence.reached:
            return Ask("done", 0, [])
        if checks := state.goal.open_checks(state)[:most]:
            return Ask("check", len(checks), checks)
        if plan := now.attempt_plan:
            if _is_time_to_check(now, plan):
                return _draw_checks(project, now, plan, most)
            return _most_doubtful(project, now, plan, most)
        if state.goal.attempt:
            project.commit(AttemptEnded())
        plan = now.new_plan
        if (
            plan is None
            or state.waiting
            or not (now.predicted[now.evidence.open].all() and now.classes.all())
        ):
            return _teach(now, most)
        if not plan.checks:
            return _teach(now, min(plan.answers, most))
        early = (plan.answers - FIX_WITHIN * len(state.labels)) / (1 + FIX_WITHIN)
        if early > 0:
            ask = _teach(now, min(max(round(early), FEWEST), most))
            is_taught = len(state.goal.guesses) >= TAUGHT and not own_strategy
            return _mend(project, now, ask.count) if is_taught else ask
        _begin_attempt(project, now)
        return _draw_checks(project, Situation(project, ids, prediction), plan, most)


def note_guesses(project: Project, ids: np.ndarray, prediction: Prediction | None, images: list[int]) -> None:
    """For images that are about to be taught. Their answers correct the estimate and the plan."""
    with project.writing(publish=False):
        _note_own(project, Situation(project, ids, prediction), images)


def _teach(now: Situation, count: int) -> Ask:
    return Ask("teach", min(count, int(now.evidence.open.sum())), [])


def _mend(project: Project, now: Situation, count: int) -> Ask:
    rng, rows = _generator(project), np.flatnonzero(now.evidence.open)
    urgency = now.own_doubts[rows]
    if spread := rng.binomial(count, SPREAD_SHARE):
        urgency[draw(urgency + 1e-6, spread, rng)[0]] = 1
    images = now.evidence.ids[rows[_highest(urgency, count)]].tolist()
    _note_own(project, now, images)
    return Ask("answer", count, images)


def _is_time_to_check(now: Situation, plan: Plan) -> bool:
    if now.unvouched.any() or not plan.checks:
        return False
    made = len(now.evidence.bets.stakes)
    return not plan.answers or made < CHECKED_FIRST * (made + plan.checks)


def _begin_attempt(project: Project, now: Situation) -> None:
    state, rows = project.state, np.flatnonzero(now.evidence.open)
    classes, labels = np.unique(now.own_labels(rows), return_inverse=True)
    file = project.round_folder(state.round) / f"fixed-{state.events}.h5"
    confidence = (1 - now.own_doubts[rows]).astype(np.float32)
    write_arrays(
        file, {"ids": now.evidence.ids[rows], "labels": labels.astype(np.int32), "confidence": confidence}
    )
    project.commit(
        AttemptBegun(
            number=now.next_attempt,
            file=file.relative_to(project.folder).as_posix(),
            classes=[state.classes.name(each) for each in classes.tolist()],
            pool=now.evidence.size,
        )
    )


def _most_doubtful(project: Project, now: Situation, plan: Plan, most: int) -> Ask:
    wanted = int(now.unvouched.sum()) + (max(plan.answers, FEWEST) if plan.answers else 0)
    rows = np.flatnonzero(now.evidence.open)
    count = min(wanted, most, len(rows))
    if not count:
        return _teach(now, most)
    rows = rows[_highest(now.doubts[rows] + now.unvouched[rows], count)]
    covered = rows[now.drawable[rows]]
    _note(project, now, covered, now.evidence.fixed[covered], now.doubts)
    return Ask("answer", count, now.evidence.ids[rows].tolist())


def _draw_checks(project: Project, now: Situation, plan: Plan, most: int) -> Ask:
    state, evidence, rows = project.state, now.evidence, np.flatnonzero(now.drawable)
    weights = plan.weights[now.levels[rows]]
    # Half of what is expected, so that luck can end the work early.
    count = min(most, len(rows), max(plan.checks // 2, FEWEST))
    places, stakes = draw(weights, count, _generator(project))
    drawn, attempt = rows[places], evidence.attempt
    assert attempt is not None
    excluded = (evidence.fixed != 0) & (evidence.draws_open_to < 0) & ~now.drawable
    project.commit(
        ChecksDrawn(
            guesses=_named(project, now, drawn, evidence.fixed[drawn]),
            doubts=now.doubts[drawn].tolist(),
            weights=weights[places].tolist(),
            stakes=stakes.tolist(),
            excluded=[*evidence.ids[excluded].tolist(), *(state.gone.keys() - attempt.draws_open_to.keys())],
        )
    )
    return Ask("check", count, evidence.ids[drawn].tolist())


def _generator(project: Project) -> np.random.Generator:
    return np.random.default_rng([project.state.seed, 3, project.state.events])


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, the highest first."""
    first = np.argpartition(-values, count - 1)[:count]
    return first[np.argsort(-values[first], kind="stable")]


def _note_own(project: Project, now: Situation, images: list[int]) -> None:
    rows = places_in(now.evidence.ids, np.array(list(filter(project.state.is_open, images)), np.int64))
    rows = rows[(rows >= 0) & now.predicted[rows]]
    if len(rows):
        labels = now.own_labels(rows)
        _note(project, now, rows[labels > 0], labels[labels > 0], now.own_doubts)


def _note(project: Project, now: Situation, rows: np.ndarray, labels: np.ndarray, doubts: np.ndarray) -> None:
    if len(rows):
        project.commit(GuessesNoted(guesses=_named(project, now, rows, labels), doubts=doubts[rows].tolist()))


def _named(project: Project, now: Situation, rows: np.ndarray, labels: np.ndarray) -> Labels:
    names = map(project.state.classes.name, labels.tolist())
    return list(zip(now.evidence.ids[rows].tolist(), names, strict=True))
