"""What a project's events add up to."""

from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from ssal_cli.project.change import Labels, SettingValues
from ssal_cli.project.classes import Classes, ClassId
from ssal_cli.project.events import (
    Answered,
    AuditDrawn,
    BatchSelected,
    ClassDescribed,
    ClassesDeleted,
    ClassesMerged,
    ClassesRestored,
    ClassKeyed,
    ClassMoved,
    ClassRenamed,
    Event,
    LabelsDoubted,
    ModelScored,
    ModelTrained,
    NamesSwitched,
)
from ssal_cli.project.goal import GoalState
from ssal_cli.project.history import History
from ssal_cli.project.images import Created, ImagesChanged, ImageState
from ssal_cli.project.metrics import Metrics


@dataclass
class Request:
    """The images that were last put up for labelling: a selected batch, or an audit."""

    ids: list[int]
    file: str
    round: int
    touched: bool = False


@dataclass
class Model:
    """A round's model, as far as the journal knows it."""

    training: ModelTrained
    classes: list[ClassId]
    """In the order of its outputs. After a merge, several stand for one of today's."""
    metrics: Metrics | None = None

    @property
    def round(self) -> int:
        return self.training.round

    @property
    def folder(self) -> str:
        return self.training.folder


@dataclass
class State(ImageState):
    """`apply` is the only way in which it changes."""

    simulation: bool = False
    seed: int = 0
    gone: dict[int, ClassId | None] = field(default_factory=dict)
    """Images whose file is missing or changed, with the label that each gets back if its file returns."""

    classes: Classes = field(default_factory=Classes)
    labels: dict[int, ClassId] = field(default_factory=dict)
    """Those that train."""
    audit_labels: dict[int, ClassId] = field(default_factory=dict)
    """Those that score, and so never train: of audit images and of held-out folders."""
    audit: set[int] = field(default_factory=set)
    skipped: set[int] = field(default_factory=set)
    doubted: dict[int, ClassId] = field(default_factory=dict)
    """Labelled images that are up for review, with the class that the model prefers."""
    checked: set[int] = field(default_factory=set)

    goal: GoalState = field(default_factory=GoalState)
    history: History = field(default_factory=History)

    remembered: SettingValues = field(default_factory=dict)
    round: int = 0
    batch: Request | None = None
    models: dict[int, Model] = field(default_factory=dict)
    """By round."""
    rounds: dict[int, list[Event]] = field(default_factory=dict)
    events: int = 0
    """How many there have been. Work that began at this count has seen them all."""
    training_changed_at: int = -1
    """The number, from 0, of the last event that changed what a model learns from."""
    names_changed_at: int = -1
    """The same for the classes' names and descriptions, which some models learn from too."""
    scoring_changed_at: int = -1
    """The same for what a model is scored against."""

    @property
    def pending(self) -> list[int]:
        return [image for image in self.batch.ids if self.is_open(image)] if self.batch else []

    def is_open(self, image: int) -> bool:
        return self.class_of(image) is None and image not in self.skipped and image not in self.gone

    def class_of(self, image: int) -> ClassId | None:
        return self.labels.get(image) or self.audit_labels.get(image)

    def label_of(self, image: int) -> str | None:
        """Today's name of the image's class."""
        class_id = self.class_of(image)
        return None if class_id is None else self.classes.name(class_id)

    def images_of(self, classes: Container[ClassId]) -> list[int]:
        """Those that are labelled with one of the classes."""
        return [image for image, each in (self.labels | self.audit_labels).items() if each in classes]

    def named(self, labels: Mapping[int, ClassId]) -> dict[int, str]:
        return {image: self.classes.name(class_id) for image, class_id in labels.items()}

    def scores(self, image: int) -> bool:
        """Whether the image's label is kept for scoring."""
        return image in self.audit or image in self.held

    @property
    def trainable(self) -> bool:
        by_names = bool(self.remembered.get("names")) and len(self.classes) > 1
        return by_names or len(set(self.labels.values())) > 1

    @property
    def answers(self) -> int:
        """How many images a person or the oracle has answered, with checks and skips."""
        return len(self.labels) + len(self.audit_labels) + len(self.skipped)

    def label_counts(self) -> dict[str, int]:
        """By class, in the classes' order, with the labels that score."""
        counts = Counter([*self.labels.values(), *self.audit_labels.values()])
        return {self.classes.name(class_id): counts[class_id] for class_id in self.classes.ids}

    @property
    def model(self) -> Model | None:
        """The newest, which may be older than the labels."""
        return self.models[max(self.models)] if self.models else None

    @property
    def model_is_current(self) -> bool:
        return self.model is not None and self.is_current(self.model)

    def is_current(self, model: Model) -> bool:
        snapshot = model.training.snapshot
        names_are_current = snapshot > self.names_changed_at or not model.training.names
        return snapshot > self.training_changed_at and names_are_current

    def names_of(self, model: Model) -> list[str]:
        """Today's name for each of the model's outputs."""
        return [self.classes.name(class_id) for class_id in model.classes]

    def count(self, role: str) -> int:
        stored = sum(part.count for part in self.parts if part.role == role)
        return stored - len(self.held | self.gone.keys()) if role == "pool" else stored

    def apply(self, event: Event) -> None:
        self.history.note(event, self)
        match event:
            case Created():
                self._create(event)
            case ImagesChanged():
                self._change_images(event)
            case Answered():
                self._answer(event)
            case ClassRenamed():
                self.classes.rename(event.old, event.new)
                self._drop_scores()
                self._names_changed()
            case ClassDescribed():
                self.classes.describe(event.name, event.description)
                self._names_changed()
            case ClassesMerged():
                self._merge(event)
            case ClassesDeleted():
                self._delete(event)
            case ClassesRestored():
                self._restore(event)
            case ClassMoved():
                self.classes.move(event.name, event.place)
            case ClassKeyed():
                self.classes.assign_key(event.name, event.key)
            case NamesSwitched():
                self.remembered = self.remembered | {"names": event.used}
                self.training_changed_at = self.events
            case BatchSelected():
                self.batch = Request(event.ids, event.file, self.round)
                self.remembered = event.remembered
            case AuditDrawn():
                self.batch = Request(event.ids, event.file, self.round, touched=True)
                self.audit.update(event.ids)
            case LabelsDoubted():
                self.doubted = self._by_id([each for each in event.doubted if each[1] in self.classes])
            case ModelTrained():
                self.models[event.round] = Model(event, list(map(self.classes.last_id, event.classes)))
                self.remembered = event.remembered
            case ModelScored():
                self.models[event.round].metrics = event.metrics
        self.goal.apply(event, self)
        about_a_model = isinstance(event, ModelTrained | ModelScored)
        self.rounds.setdefault(event.round if about_a_model else self.round, []).append(event)  # type: ignore[union-attr]
        self.events += 1

    def _create(self, event: Created) -> None:
        self.simulation, self.seed = event.simulation, event.seed
        self._take_first_images(event)
        for name in event.classes:
            self.classes.add(name)
        self._set_labels(self._by_id(event.labels))

    def _change_images(self, event: ImagesChanged) -> None:
        size_before = self.count("pool")
        self._take_more_images(event)
        self.gone |= {image: self.class_of(image) for image in event.gone}
        self._set_labels(dict.fromkeys(event.gone))
        self._set_labels({image: self.classes.heir(self.gone.pop(image)) for image in event.back})
        if size_before != self.count("pool") or not self.held.issuperset([*event.gone, *event.back]):
            self.training_changed_at = self.events

    def _answer(self, event: Answered) -> None:
        for name in event.classes:
            self.classes.add(name)
            self._names_changed()
        answers = {**dict.fromkeys([*event.skipped, *event.cleared]), **self._by_id(event.labels)}
        self.skipped.difference_update(answers)
        self.skipped.update(event.skipped)
        self.checked.difference_update(answers)
        self.checked.update(event.checked)
        if self.batch and not answers.keys().isdisjoint(self.batch.ids):
            self.batch.touched = True
        self._set_labels(answers)

        # The first training labels after a round's model or batch open the next round.
        round_has_begun = self.round in self.models or (self.batch and self.batch.round == self.round)
        if round_has_begun and self.training_changed_at == self.events:
            self.round += 1

    def _set_labels(self, answers: Mapping[int, ClassId | None]) -> None:
        """None takes a label away."""
        scores_changed = False
        for image, class_id in answers.items():
            if self.class_of(image) == class_id:
                continue
            if self.scores(image):
                labels, scores_changed = self.audit_labels, True
            else:
                labels, self.training_changed_at = self.labels, self.events
            if class_id is None:
                del labels[image]
            else:
                labels[image] = class_id
        if scores_changed and not self.count("test"):
            self._drop_scores()

    def _merge(self, event: ClassesMerged) -> None:
        for name in event.classes:
            self.classes.merge(name, event.into)
        today = self.classes.today
        for labels in (self.labels, self.audit_labels, self.doubted):
            labels.update({image: today(class_id) for image, class_id in labels.items()})
        self.training_changed_at = self.events
        self._drop_scores()

    def _delete(self, event: ClassesDeleted) -> None:
        deleted = {self.classes.delete(name) for name in event.classes}
        self._set_labels(dict.fromkeys(self.images_of(deleted)))
        self.doubted = {image: each for image, each in self.doubted.items() if each not in deleted}
        self._names_changed()

    def _restore(self, event: ClassesRestored) -> None:
        for class_id, name in reversed(event.classes):  # So that each finds its old place.
            self.classes.restore(class_id, name)
        self._set_labels(self._by_id(event.labels))
        self._names_changed()

    def _names_changed(self) -> None:
        self.names_changed_at = self.events

    def _drop_scores(self) -> None:
        self.scoring_changed_at = self.events
        for model in self.models.values():
            model.metrics = None

    def _by_id(self, labels: Labels) -> dict[int, ClassId]:
        return {image: self.classes.id(name) for image, name in labels}
