"""What a project's figures mean, for a reader who knows no machine learning."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from math import ceil, floor
from typing import Any, NamedTuple

from ssal_cli.goal.wording import describe_goal, describe_signal
from ssal_cli.project.metrics import Gain, Metrics, Share
from ssal_cli.reporting.metrics import weakest_first

WEAKER_BY, LEAST_MISTAKES, CLASSES_NAMED = 0.1, 2, 3
"""A class is weak if it lies that far below the whole, by at least that many images."""
FEW_IMAGES = 5
SMALL_CHANGE, TELLING_GROWTH = 0.02, 0.2
"""A model has settled if it changes that little although that share of its labels is new."""
PLACES = {
    "audit batch": "randomly drawn images that the model never learnt from",
    "held-out folders": "images from the held-out folders, which the model never learnt from",
    "test set": "test images that the model never learnt from",
    "unlabelled pool": "images whose label the model was not told",
}


@dataclass(frozen=True)
class Facts:
    status: Mapping[str, Any]
    has_images: bool
    labeled: int | None
    """How many labels the newest model has learnt from. None without a model."""
    metrics: Metrics
    """The newest model's. Empty if it has none."""
    sureness: dict[str, float]
    """By predicted class, the model's mean confidence in the unlabelled images."""
    unanswered: int
    unaudited: int


class Finding(NamedTuple):
    question: str
    answer: str
    reasons: Sequence[str] = ()
    by_class: Sequence[tuple[str, str]] = ()
    steps: Sequence[str] = ()
    """What to do, with commands in backticks."""


class Trend(Enum):
    UNKNOWN = "It is too early to say."
    BETTER = "Yes, by more than chance could explain."
    CHANGING = "Probably: its answers still change."
    UNCLEAR = "The change is too small to tell from chance."
    SETTLED = "Hardly any more."
    WORSE = "No, it has got worse."


def findings(facts: Facts) -> Iterator[Finding]:
    goal = facts.status.get("pool_accuracy")
    if goal:
        yield _goal(goal)
    if facts.metrics or not goal:
        yield _accuracy(facts)
    if facts.labeled is not None:
        yield _weak_classes(facts)
        if not (goal and goal["reached"]):
            gains = (_gain(gain, facts.labeled) for gain in facts.metrics.get("gains", []))
            reasons = [*gains, " ".join(describe_signal(facts.status["signal"]))]
            yield Finding("Do more labels still help?", trend(facts).value, [*filter(None, reasons)])
    advice, steps = _next(facts)
    yield Finding("What next?", advice, steps=steps)


def trend(facts: Facts) -> Trend:
    """Scores decide where they can. The gains begin with the latest, and end with the longest span."""
    signal, gains = facts.status["signal"], facts.metrics.get("gains", [])
    if gains and gains[0]["interval"][1] < 0:
        return Trend.WORSE
    if any(gain["interval"][0] > 0 for gain in gains):
        return Trend.BETTER
    new_labels = signal["changed_by"] or 0
    telling = new_labels >= max(1, TELLING_GROWTH * (facts.labeled or 0))
    if telling and signal["changed"] < SMALL_CHANGE and signal["since_new_class"] >= new_labels:
        return Trend.SETTLED
    if gains:
        return Trend.UNCLEAR
    return Trend.CHANGING if new_labels > 0 and signal["changed"] >= SMALL_CHANGE else Trend.UNKNOWN


def _goal(goal: Mapping[str, Any]) -> Finding:
    standing, *figures = describe_goal(goal)
    if goal["stage"] == "teaching" and goal["answers_left"] is not None:  # The bound says nothing yet.
        estimate = (
            f"About {goal['estimate']:.0%} is right so far. Random checks will test that estimate later."
        )
        figures = [*filter(None, [estimate, goal["warning"]])]
    meaning = (
        "A goal is the share of all images, the pool, that must end up with the right label, "
        "yours or the model's."
    )
    return Finding(
        "Is the job done?", "Yes." if goal["reached"] else "Not yet.", [f"{standing} {meaning}", *figures]
    )


def _accuracy(facts: Facts) -> Finding:
    question, metrics = "How often is the model right?", facts.metrics
    if facts.labeled is None:
        return Finding(question, "There is no model yet.")
    if not metrics:
        reason = "The images that it learnt from would flatter it, so it has to be checked on random ones."
        return Finding(question, "That has not been measured yet.", [reason])
    reasons = [
        f"The true figure very likely lies {_range(metrics['interval'])}. "
        f"It was checked on {metrics['scored']:,} {PLACES[metrics['scored_on']]}."
    ]
    if (new := metrics.get("new_images")) and new["like_training"]:
        alike, rest = (
            f"Of those, {new['like_training']:,} look almost like an image that it did learn from.",
            new["accuracy"],
        )
        if rest is None:
            reasons.append(f"{alike} So this says nothing about new images.")
        elif rest["estimate"] < metrics["accuracy"] - SMALL_CHANGE:
            reasons.append(
                f"{alike} On new images, expect only about {_in_100(rest['estimate'])} in 100 "
                f"({_range(rest['interval'])}), as on the others."
            )
    if metrics["scored_on"] == "audit batch":
        reasons.append("Images from another place, camera or season can be much harder.")
    if facts.unanswered:
        reasons.append(f"Drawn but without a label, and so not counted: {facts.unanswered:,}.")
    if facts.unaudited:
        reasons.append(f"Added after the check, and so not covered: {facts.unaudited:,}.")
    return Finding(question, f"About {_in_100(metrics['accuracy'])} times in 100.", reasons)


def _weak_classes(facts: Facts) -> Finding:
    question, metrics = "Which classes are weak?", facts.metrics
    if "per_class" not in metrics:
        unsure = sorted(facts.sureness, key=facts.sureness.__getitem__)[
            : min(CLASSES_NAMED, len(facts.sureness) - 1)
        ]
        if not unsure:
            return Finding(question, "That has not been measured yet.")
        reason = "That is the model's own view. Only a check on random images shows where it is wrong."
        return Finding(question, f"It is least sure of {_listed(unsure)}.", [reason])

    faults = {name: text for name in weakest_first(metrics["per_class"]) if (text := _faults(name, metrics))}
    named, reasons = list(faults)[:CLASSES_NAMED], []
    rare = [name for name in metrics["per_class"] if metrics["per_class_scored"].get(name, 0) < FEW_IMAGES]
    if rare:
        which = (
            _listed(rare)
            if len(rare) <= CLASSES_NAMED
            else f"{len(rare):,} of the {len(metrics['per_class']):,} classes"
        )
        reasons.append(
            f"Fewer than {FEW_IMAGES} images were checked of {which}, so a weakness there can go unseen."
        )
    if not faults:
        return Finding(question, "None stands out.", reasons)
    more = [f"{len(faults) - len(named):,} more"] if len(faults) > len(named) else []
    first = metrics["per_class"][named[0]]
    certain = any(
        each and each["interval"][1] < metrics["accuracy"] for each in (first["precision"], first["recall"])
    )
    answer = f"{'Mainly' if certain else 'Probably'} {_listed(named, *more)}."
    return Finding(question, answer, reasons, [(name, faults[name]) for name in named])


def _faults(name: str, metrics: Metrics) -> str:
    def is_weak(share: Share) -> bool:
        mistakes = share["images"] - share["right"]
        return mistakes >= LEAST_MISTAKES and share["estimate"] < metrics["accuracy"] - WEAKER_BY

    scores, faults = metrics["per_class"][name], []
    if (recall := scores["recall"]) and is_weak(recall):
        mistaken = [(guess, count) for truth, guess, count in metrics["confusions"] if truth == name]
        habit = (
            f", and took {mistaken[0][1]:,} for “{mistaken[0][0]}”" if mistaken and mistaken[0][1] > 1 else ""
        )
        faults.append(f"The model recognises {_how_many(recall)}{habit}.")
    if (precision := scores["precision"]) and is_weak(precision):
        faults.append(f"When the model says “{name}”, it is right for {_how_many(precision)}.")
    return " ".join(faults)


def _gain(gain: Gain, labeled: int) -> str:
    low, high = gain["interval"]
    verdict = (
        "That could be chance." if low <= 0 <= high else f"That is a real {'gain' if low > 0 else 'loss'}."
    )
    return (
        f"Going from {gain['labeled']:,} labels to {labeled:,} turned {gain['better']:,} of the checked "
        f"images from wrong to right, and {gain['worse']:,} from right to wrong. {verdict}"
    )


def _next(facts: Facts) -> tuple[str, list[str]]:
    status, goal, course = facts.status, facts.status.get("pool_accuracy"), trend(facts)
    take = (
        "`ssal export --format folders --predicted --out sorted` sorts all images into folders."
        if facts.has_images
        else "`ssal predict --out labels.csv` writes a label for every row."
    )
    on_page = facts.has_images and not status["simulation"]
    go_on = (
        "Run `ssal label`."
        if on_page
        else "Run `ssal select --budget 100`, then `ssal label` and `ssal train`."
    )
    if goal:
        return (
            ("Take the result.", [take])
            if goal["reached"]
            else ("Keep labelling.", [f"Run `{status['next']}`."])
        )
    if status["pending"]:
        return f"Label the images that are waiting ({status['pending']:,}).", ["Run `ssal label`."]
    if status["next"] == "ssal train":
        return "Let the model learn from the newest labels.", [
            "Run `ssal train`, and write this report again."
        ]
    if facts.labeled is None:
        return "Label the first images.", [go_on]
    if not facts.metrics or facts.unaudited:
        check = "Run `ssal evaluate --audit 100`, label those with `ssal label`, and write this report again."
        return "Check the model on 100 random images.", [check]
    aim = "To be told when to stop, first name the share that must end up right, as in `ssal goal 0.95`."
    score = f"{_in_100(facts.metrics['accuracy'])} in 100"
    if course is Trend.WORSE:
        return "Look for slips among the labels.", ["`ssal review` lists those that the model doubts most."]
    if course is Trend.SETTLED or facts.metrics["interval"][0] >= 0.95:
        return f"Take the result, if {score} is enough for you.", [take, aim]
    return f"Label more, unless {score} is enough for you.", [f"{go_on} {aim}", f"If it is enough, {take}"]


def _in_100(share: float) -> int:
    """Only a faultless score is 100."""
    return min(round(100 * share), 100 if share == 1 else 99)


def _range(interval: Sequence[float]) -> str:
    return f"between {floor(100 * interval[0])} and {ceil(100 * interval[1])}"


def _how_many(share: Share) -> str:
    """In plain counts, unless the weights make those misleading."""
    if is_plain(share) or share["images"] < FEW_IMAGES:
        return f"{share['right']:,} of the {share['images']:,} checked"
    return f"about {round(10 * share['estimate'])} in 10, going by the {share['images']:,} checked"


def is_plain(share: Share) -> bool:
    """Whether the images' weights leave the share about as their counts have it."""
    return abs(share["right"] / share["images"] - share["estimate"]) < 0.03


def _listed(names: Sequence[str], *more: str) -> str:
    *first, last = *(f"“{name}”" for name in names), *more
    return f"{', '.join(first)} and {last}" if first else last
