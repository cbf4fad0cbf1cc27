"""A goal and its random checks: the events, and what they add up to."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from ssal_cli.project.change import Change, Labels, Record
from ssal_cli.project.classes import ClassId

if TYPE_CHECKING:
    from ssal_cli.project.events import Answered
    from ssal_cli.project.state import State


class Drift(Record):
    """How a model differs from the one before it."""

    changed: float
    """The share of the unlabelled images to which it gives another class."""
    labels: int
    """How many more labels it has learnt from."""


class GoalSet(Change):
    event: Literal["goal"] = "goal"
    accuracy: float | None
    """The share of the whole pool that must end up right. None gives the goal up."""


class GuessesNoted(Change):
    """What was predicted for images before they were answered, which shows what its confidence is worth."""

    event: Literal["guesses"] = "guesses"
    guesses: Labels
    doubts: list[float]


class AttemptBegun(Change):
    """The predicted labels of all unanswered images are fixed, so that checks can score them."""

    event: Literal["attempt"] = "attempt"
    number: int
    """How many attempts have had their share of the risk on this pool."""
    file: str
    classes: list[str]
    """Those that the file's labels point to."""
    pool: int


class AttemptEnded(Change):
    event: Literal["attempt-ended"] = "attempt-ended"


class ChecksDrawn(Change):
    event: Literal["checks"] = "checks"
    guesses: Labels
    """The drawn images in their order, with their fixed labels."""
    doubts: list[float]
    weights: list[float]
    stakes: list[float]
    excluded: list[int]
    """Images with a fixed label that could not be drawn, unless earlier draws have named them."""


GoalEvent = GoalSet | GuessesNoted | AttemptBegun | AttemptEnded | ChecksDrawn


class Guess(NamedTuple):
    label: ClassId
    doubt: float
    answers: int
    """How many there had been when it was made."""


class Check(NamedTuple):
    label: ClassId
    weight: float
    stake: float


@dataclass
class Attempt:
    """One set of fixed labels, and the checks on it."""

    begun: AttemptBegun
    at: int
    """The number of its event."""
    classes: list[ClassId]
    older_classes: set[ClassId]
    older_labels: set[int]
    checks: dict[int, Check] = field(default_factory=dict)
    """By image, in the order of drawing."""
    missed: set[int] = field(default_factory=set)
    """Checks that were answered with another class. They stay lost after a merge, which they may prompt."""
    draws_open_to: dict[int, int] = field(default_factory=dict)
    """For images that can no longer be drawn, in how many of the first draws they could."""


@dataclass
class GoalState:
    accuracy: float | None = None
    guesses: dict[int, Guess] = field(default_factory=dict)
    attempt: Attempt | None = None
    last_begun: AttemptBegun | None = None
    checked: set[int] = field(default_factory=set)
    """The checks of all attempts."""

    def apply(self, event: Change, state: "State") -> None:
        """Called with every event, once `state` has taken it in."""
        match event:
            case GoalSet():
                self.accuracy = event.accuracy
            case GuessesNoted():
                self._note(event, state)
            case AttemptBegun():
                classes = [state.classes.id(name) for name in event.classes]
                self.attempt = Attempt(
                    event, state.events, classes, set(state.classes.ids), set(state.labels)
                )
                self.last_begun = event
            case AttemptEnded():
                self.attempt = None
            case ChecksDrawn():
                self._note(event, state)
                self._draw(event)
            case Change(event="labels" | "restore"):
                self._answer(cast("Answered", event).labels, state)

    def is_check(self, image: int) -> bool:
        """Whether the image must be shown without a suggestion."""
        return image in self.checked

    def attempt_in_force(self, state: "State") -> Attempt | None:
        """The one whose labels are delivered. None without a goal, or while a class of it is deleted."""
        if self.accuracy is None or self.attempt is None:
            return None
        return self.attempt if all(map(state.classes.heir, self.attempt.classes)) else None

    def open_checks(self, state: "State") -> list[int]:
        """In the order in which to ask them."""
        attempt = self.attempt_in_force(state)
        return [image for image in attempt.checks if state.is_open(image)] if attempt else []

    def _note(self, event: GuessesNoted | ChecksDrawn, state: "State") -> None:
        for (image, name), doubt in zip(event.guesses, event.doubts, strict=True):
            self.guesses[image] = Guess(state.classes.id(name), doubt, state.answers)

    def _draw(self, event: ChecksDrawn) -> None:
        attempt = self.attempt
        if attempt is None:
            raise KeyError("attempt")
        attempt.draws_open_to |= dict.fromkeys(event.excluded, len(attempt.checks))
        for (image, _), weight, stake in zip(event.guesses, event.weights, event.stakes, strict=True):
            attempt.checks[image] = Check(self.guesses[image].label, weight, stake)
            attempt.draws_open_to[image] = len(attempt.checks)
            self.checked.add(image)

    def _answer(self, labels: Labels, state: "State") -> None:
        if (attempt := self.attempt) is None:
            return
        for image, name in labels:
            label = state.classes.id(name)
            if image in attempt.older_labels and label not in attempt.older_classes:
                # A class is being split, so the answers to the checks may no longer hold.
                self.attempt = None
            elif image in attempt.checks and label != state.classes.today(attempt.checks[image].label):
                attempt.missed.add(image)
            else:
                attempt.missed.discard(image)
