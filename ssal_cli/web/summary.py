"""What every tab asks for a few times a second, to stay in step."""

from collections import Counter
from pathlib import Path
from typing import Annotated, TypedDict

from pydantic import Field

from ssal_cli.goal.wording import describe_goal
from ssal_cli.labels.names import new_names
from ssal_cli.project.classes import ClassId
from ssal_cli.project.state import State
from ssal_cli.web.background.messages import Outlook
from ssal_cli.web.background.supervisor import Activity
from ssal_cli.web.cards import Cards, cards_of, doubts
from ssal_cli.web.edits import ImageId, listed_names
from ssal_cli.web.workbench import MOST_IMAGES, Request, Workbench
from ssal_cli.workspace.goal import PoolAccuracy


class Sync(Request):
    ids: Annotated[list[ImageId], Field(max_length=MOST_IMAGES)] = []
    """The images on screen."""
    known: str = ""
    """The stamp of the summary that the tab has."""


class Text(Request):
    text: Annotated[str, Field(max_length=1 << 20)]


class ClassRow(TypedDict):
    id: ClassId
    name: str
    description: str
    key: str
    labels: int
    predicted: int
    """Among the images without an answer."""
    confidence: float | None
    """The mean of those."""


class Model(TypedDict):
    ready: bool
    """Whether it suggests classes."""
    seen: int
    events: int
    encoder: str
    uses_names: bool
    names_bytes: int | None


class Summary(TypedDict):
    stamp: str
    name: str
    images: int
    labelled: int
    doubted: int
    pending: int
    classes: list[ClassRow]
    none_of_these: ClassId | None
    typing_digits: list[str]
    wants_names: bool
    model: Model | None
    confidence: float | None
    """The model's mean, over the images without an answer."""
    goal: float | None


class Synced(Cards):
    activity: Activity
    standing: PoolAccuracy | None
    standing_in_words: list[str]
    summary: Summary | None
    """None if the tab's is still true."""


class FoundClasses(TypedDict):
    classes: list[ClassId]
    sure: bool
    new: str | None
    resembles: str | None


class Preview(TypedDict):
    new: int
    resembling: list[tuple[str, str]]
    """New names, each with the class of which it looks like a misspelling."""


def sync(bench: Workbench, request: Sync) -> Synced:
    with bench.reading() as state:
        outlook = bench.background.outlook
        stamp = f"{state.events} {outlook and outlook.number}"
        summary = None if stamp == request.known else _summary(bench, state, outlook, stamp)
        standing = bench.background.standing.accuracy
        if standing and standing["goal"] != state.goal.accuracy:
            standing = None
        return Synced(
            **cards_of(bench, request.ids),
            activity=bench.background.activity(),
            standing=standing,
            standing_in_words=describe_goal(standing) if standing else [],
            summary=summary,
        )


def find_classes(bench: Workbench, request: Text) -> FoundClasses:
    classes, sure, new, resembles = bench.class_search().find(request.text[:200])
    return FoundClasses(classes=classes, sure=sure, new=new, resembles=resembles)


def preview_classes(bench: Workbench, request: Text) -> Preview:
    """What adding a list of names would do."""
    with bench.reading() as state:
        new, search = new_names(listed_names(request.text), state.classes.names), bench.class_search()
    return Preview(
        new=len(new), resembling=[(name, like) for name in new if (like := search.resembling(name))]
    )


def _summary(bench: Workbench, state: State, outlook: Outlook | None, stamp: str) -> Summary:
    predicted = outlook.by_class.values() if outlook else []
    unanswered = sum(each.images for each in predicted)
    return Summary(
        stamp=stamp,
        name=Path(state.source).name,
        images=len(bench.project.images) + state.waiting,
        labelled=len(state.labels) + len(state.audit_labels),
        doubted=len(doubts(state, outlook)),
        pending=len(state.pending),
        classes=_class_rows(bench, state, outlook),
        none_of_these=state.classes.none_of_these,
        typing_digits=sorted(bench.class_search().typing_digits),
        wants_names=bool(state.remembered.get("names")),
        confidence=sum(each.images * each.confidence for each in predicted) / unanswered
        if unanswered
        else None,
        goal=state.goal.accuracy,
        model=_model(outlook) if outlook else None,
    )


def _model(outlook: Outlook) -> Model:
    return Model(
        ready=outlook.has_model,
        seen=len(outlook.ids),
        events=outlook.events,
        encoder=outlook.encoder,
        uses_names=outlook.uses_names,
        names_bytes=outlook.names_bytes,
    )


def _class_rows(bench: Workbench, state: State, outlook: Outlook | None) -> list[ClassRow]:
    classes, keys = state.classes, bench.class_search().keys
    labels = Counter(state.labels.values()) + Counter(state.audit_labels.values())
    predicted = outlook.by_class if outlook else {}
    return [
        ClassRow(
            id=each,
            name=classes.name(each),
            description=classes.description(each),
            key=keys.get(each, ""),
            labels=labels[each],
            predicted=predicted[each].images if each in predicted else 0,
            confidence=predicted[each].confidence if each in predicted else None,
        )
        for each in classes.ids
    ]
