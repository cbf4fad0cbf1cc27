"""What the answers prove about the pool's labels. It needs no model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import floor
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from ssal_cli.goal.bound import Bets, risk_of
from ssal_cli.project.goal import Attempt
from ssal_cli.project.hdf5 import read_array

if TYPE_CHECKING:
    from ssal_cli.project.store import Project

GIVE_UP = "Restore it from a copy, or run `ssal goal ACCURACY --restart` to check anew."


@dataclass(frozen=True)
class FixedLabels:
    """An attempt's file. Every array has an entry for each image that was unanswered when it began."""

    ids: np.ndarray
    labels: np.ndarray
    """Places in the attempt's classes."""
    confidence: np.ndarray


_READ: "WeakKeyDictionary[Project, tuple[Attempt, FixedLabels]]" = WeakKeyDictionary()


def fixed_labels(project: "Project", attempt: Attempt) -> FixedLabels:
    if project not in _READ or _READ[project][0] is not attempt:
        file = project.folder / attempt.begun.file
        arrays = (read_array(file, name, GIVE_UP) for name in ("ids", "labels", "confidence"))
        _READ[project] = attempt, FixedLabels(*arrays)
    return _READ[project][1]


def places_in(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each wanted id among `ids`, or -1."""
    table = np.full(max(ids.max(initial=0), wanted.max(initial=0)) + 1, -1)
    table[ids] = np.arange(len(ids))
    return table[wanted]


class Evidence:
    """For a project with a goal, as it stands now. Every array has an entry for each image of the pool.

    A given label counts as right. A fixed one is bounded by the checks. Any other counts as wrong.
    """

    def __init__(self, project: "Project") -> None:
        state = self._state = project.state
        assert state.goal.accuracy is not None
        self.ids, self.attempt = project.pool.ids, state.goal.attempt_in_force(state)
        self.size = len(self.ids) + state.waiting
        self.allowed = floor(round(self.size * (1 - state.goal.accuracy), 6))
        """How many labels may be wrong."""
        self.given = self.spread(state.labels | state.audit_labels, 0)
        """Class ids, or 0. So is `fixed`."""
        self.unlabeled = self.given == 0
        self.open = self.unlabeled & ~np.isin(self.ids, list(state.skipped))
        self.fixed, self.fixed_confidence = np.zeros_like(self.given), np.zeros(len(self.ids), np.float32)
        if self.attempt:
            stored = fixed_labels(project, self.attempt)
            places = places_in(stored.ids, self.ids)
            has = places >= 0
            classes = np.array([state.classes.today(each) for each in self.attempt.classes])
            self.fixed[has] = classes[stored.labels[places[has]]]
            self.fixed_confidence[has] = stored.confidence[places[has]]
        self.covered = self.unlabeled & (self.fixed != 0)
        self.uncovered = int((self.unlabeled & ~self.covered).sum()) + state.waiting

    def spread(self, by_image: Mapping[int, int], fill: int) -> np.ndarray:
        images, values = (
            np.fromiter(each, np.int64, len(by_image)) for each in (by_image, by_image.values())
        )
        return np.append(values, fill)[places_in(images, self.ids)]

    @cached_property
    def draws_open_to(self) -> np.ndarray:
        """In how many of the first draws each image could come up, or -1 if it still can."""
        return self.spread(self.attempt.draws_open_to if self.attempt else {}, -1)

    @cached_property
    def bets(self) -> Bets:
        """A check without a label, be it open, skipped or gone, is a lost bet."""
        state, attempt = self._state, self.attempt
        assert attempt is not None
        draws, checks, heir = len(attempt.checks), attempt.checks, state.classes.heir

        def could_come_up(images: np.ndarray) -> np.ndarray:
            """How many of them, at each draw."""
            ends = self.draws_open_to[images]
            return len(ends) - np.bincount(ends[ends >= 0], minlength=draws).cumsum()[:draws]

        mended = ~self.unlabeled & (self.fixed != 0) & (self.fixed != self.given)
        out_of_reach = self.covered.sum() - could_come_up(self.covered)
        lost = [
            image in attempt.missed
            or (state.class_of(image) or heir(state.gone.get(image))) != heir(check.label)
            for image, check in checks.items()
        ]
        return Bets(
            risk_of(attempt.begun.number),
            stakes=np.array([check.stake for check in checks.values()]),
            losses=np.array(lost) / np.array([check.weight for check in checks.values()]),
            surplus=could_come_up(mended) - out_of_reach,
        )

    @cached_property
    def most_wrong(self) -> int:
        return self.uncovered + (self.bets.most_wrong(int(self.covered.sum())) if self.attempt else 0)

    @property
    def reached(self) -> bool:
        return self.most_wrong <= self.allowed
