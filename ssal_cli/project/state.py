"""What a project's events add up to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ssal_cli.project.journal import Event

FORMAT = 1


@dataclass
class Part:
    """Images that came in together, from one split of one source."""

    file: str
    role: str
    """`pool` or `test`."""
    source: str
    split: str
    """Which of the source's two splits, `pool` or `test`."""
    root: str | None
    """The folder that their paths are relative to, if they are files."""
    count: int
    unreadable: dict[str, str]


@dataclass
class Batch:
    ids: list[int]
    file: str
    round: int
    touched: bool = False


@dataclass
class Model:
    folder: str
    round: int
    revision: int
    classes: list[str]
    """Those that had a label, in the order of the head's rows."""
    labeled: int
    settings: dict[str, Any]
    checksum: int | None = None
    """Of the weights file, whose own format has none."""
    backbone_key: str | None = None
    """Tells when the file behind `--weights` has been replaced."""
    metrics: dict[str, Any] | None = None


@dataclass
class State:
    source: str = ""
    simulation: bool = False
    seed: int = 0
    side: int | None = None
    """The longest side among the source's images; none for ready-made features."""
    white: float = 0
    parts: list[Part] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    labels: dict[int, str] = field(default_factory=dict)
    """Those that train."""
    audit_labels: dict[int, str] = field(default_factory=dict)
    """Those that score, and so never train: of audit images and of held-out folders."""
    audit: set[int] = field(default_factory=set)
    held_folders: list[str] = field(default_factory=list)
    held: set[int] = field(default_factory=set)
    """Images of the held-out folders, and copies of them. They are no part of the pool."""
    gone: dict[int, str | None] = field(default_factory=dict)
    """Images whose file is missing or changed, with the label that each gets back if its file returns."""
    skipped: set[int] = field(default_factory=set)
    doubted: dict[int, str] = field(default_factory=dict)
    """Labelled images that are up for review, with the class that the model prefers."""
    checked: set[int] = field(default_factory=set)
    former: dict[str, str] = field(default_factory=dict)
    """Today's name for each class that was renamed or merged."""
    remembered: dict[str, Any] = field(default_factory=dict)
    round: int = 0
    revision: int = 0
    """Counts the changes that make a model out of date."""
    batch: Batch | None = None
    models: dict[int, Model] = field(default_factory=dict)
    """By round."""
    rounds: dict[int, list[Event]] = field(default_factory=dict)
    events: int = 0

    @property
    def pending(self) -> list[int]:
        return [image for image in self.batch.ids if self.is_open(image)] if self.batch else []

    def is_open(self, image: int) -> bool:
        return self.label_of(image) is None and image not in self.skipped and image not in self.gone

    def label_of(self, image: int) -> str | None:
        return self.labels.get(image) or self.audit_labels.get(image)

    def scores(self, image: int) -> bool:
        return image in self.audit or image in self.held

    @property
    def trainable(self) -> bool:
        return len(set(self.labels.values())) > 1

    def label_counts(self) -> dict[str, int]:
        """By class, in the classes' order, with the labels that score."""
        counts = Counter([*self.labels.values(), *self.audit_labels.values()])
        return {name: counts[name] for name in self.classes}

    @property
    def model(self) -> Model | None:
        """The newest, which may be older than the labels."""
        return self.models[max(self.models)] if self.models else None

    @property
    def model_is_current(self) -> bool:
        return self.model is not None and self.model.revision == self.revision

    def count(self, role: str) -> int:
        stored = sum(part.count for part in self.parts if part.role == role)
        return stored - len(self.held | self.gone.keys()) if role == "pool" else stored

    def understands(self, event: Event) -> bool:
        return event.get("format", FORMAT) <= FORMAT and hasattr(self, f"_on_{event['event']}")

    def apply(self, event: Event) -> None:
        getattr(self, f"_on_{event['event']}")(event)
        self.rounds.setdefault(event.get("round", self.round), []).append(event)
        self.events += 1

    def _on_init(self, event: Event) -> None:
        self.source, self.simulation, self.seed = event["source"], event["simulation"], event["seed"]
        self.side, self.white = event["side"], event["white"]
        self.parts = [Part(**part) for part in event["parts"]]
        self.held_folders, self.held = event.get("held_folders", []), set(event.get("held", ()))
        self.classes = list(event["classes"])
        self._answer(dict(event["labels"]))
        self.revision = 0

    def _answer(self, answers: dict[int, str | None]) -> None:
        """None takes a label away."""
        trained = False
        for image, label in answers.items():
            labels = self.audit_labels if self.scores(image) else self.labels
            if labels.pop(image, None) != label:
                trained |= labels is self.labels
                if labels is self.audit_labels and not self.count("test"):
                    for model in self.models.values():
                        model.metrics = None
            if label is not None:
                labels[image] = label
        self.revision += trained

    def _on_labels(self, event: Event) -> None:
        """The first labels after a round's model or batch open the next round."""
        skipped, revision = event.get("skipped", ()), self.revision
        answers = dict.fromkeys([*skipped, *event.get("cleared", ())]) | dict(event["labels"])
        self.classes += [name for name in event["classes"] if name not in self.classes]
        self.skipped.difference_update(answers)
        self.skipped.update(skipped)
        self.checked.difference_update(answers)
        self.checked.update(event.get("checked", ()))
        if self.batch and not answers.keys().isdisjoint(self.batch.ids):
            self.batch.touched = True
        self._answer(answers)
        begun = self.round in self.models or (self.batch and self.batch.round == self.round)
        if begun and self.revision != revision:
            self.round += 1

    def _on_images(self, event: Event) -> None:
        """Images came, went, came back or moved."""
        before = self.count("pool")
        self.source = event.get("source", self.source)
        if "parts" in event:
            self.parts = [Part(**part) for part in event["parts"]]
        self.held.update(event.get("held", ()))
        gone, back = event.get("gone", ()), event.get("back", ())
        self.gone |= {image: self.label_of(image) for image in gone}
        self._answer(dict.fromkeys(gone) | {image: self.gone.pop(image) for image in back})
        self.revision += before != self.count("pool") or not self.held.issuperset([*gone, *back])

    def _on_rename(self, event: Event) -> None:
        """Onto a class that exists, it is a merge."""
        old, new = event["old"], event["new"]

        def renamed(labels: dict[Any, Any]) -> dict[Any, Any]:
            return {key: new if name in old else name for key, name in labels.items()}

        classes = list(dict.fromkeys(new if name in old else name for name in self.classes))
        self.revision += len(classes) < len(self.classes)
        self.classes, self.former = classes, renamed({name: name for name in old} | self.former)
        self.labels, self.audit_labels = renamed(self.labels), renamed(self.audit_labels)
        self.gone, self.doubted = renamed(self.gone), renamed(self.doubted)
        for model in self.models.values():
            model.classes, model.metrics = [new if name in old else name for name in model.classes], None

    def _on_audit(self, event: Event) -> None:
        self.batch = Batch(event["ids"], event["file"], self.round, touched=True)
        self.audit.update(event["ids"])

    def _on_review(self, event: Event) -> None:
        self.doubted = dict(event["doubted"])

    def _on_select(self, event: Event) -> None:
        self.batch = Batch(event["ids"], event["file"], self.round)
        self.remembered = event["remembered"]

    def _on_train(self, event: Event) -> None:
        self.models[self.round] = Model(
            event["folder"],
            self.round,
            self.revision,
            list(event["classes"]),
            len(self.labels),
            event["settings"],
            event.get("checksum"),
            event.get("backbone_key"),
        )
        self.remembered = event["remembered"]

    def _on_evaluate(self, event: Event) -> None:
        self.models[event["round"]].metrics = event["metrics"]
