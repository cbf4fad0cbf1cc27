"""What a project's events add up to."""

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
        return [image for image in self.batch.ids if image not in self.labels] if self.batch else []

    @property
    def model(self) -> Model | None:
        """The newest, which may be older than the labels."""
        return self.models[max(self.models)] if self.models else None

    @property
    def model_is_current(self) -> bool:
        return self.model is not None and self.model.revision == self.revision

    def count(self, role: str) -> int:
        return sum(part.count for part in self.parts if part.role == role)

    def apply(self, event: Event) -> None:
        getattr(self, f"_on_{event['event']}")(event)
        self.rounds.setdefault(event.get("round", self.round), []).append(event)
        self.events += 1

    def _on_init(self, event: Event) -> None:
        self.source, self.simulation, self.seed = event["source"], event["simulation"], event["seed"]
        self.side, self.white = event["side"], event["white"]
        self.parts = [Part(**part) for part in event["parts"]]
        self.classes, self.labels = list(event["classes"]), dict(event["labels"])

    def _on_labels(self, event: Event) -> None:
        """The first labels after a round's model or batch open the next round."""
        labels = dict(event["labels"])
        self.classes += [name for name in event["classes"] if name not in self.classes]
        if not labels:
            return
        if self.round in self.models or (self.batch and self.batch.round == self.round):
            self.round += 1
        if self.batch and not labels.keys().isdisjoint(self.batch.ids):
            self.batch.touched = True
        self.labels |= labels
        self.revision += 1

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
        )
        self.remembered = event["remembered"]

    def _on_evaluate(self, event: Event) -> None:
        self.models[event["round"]].metrics = event["metrics"]
