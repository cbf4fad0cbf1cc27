"""Every kind of change to a project. One is one line of the journal."""

from typing import Annotated, Literal, cast

from pydantic import ConfigDict, Field, TypeAdapter

from ssal_cli.project.audits import AuditDrawn
from ssal_cli.project.change import Change, Edit, Labels, SettingValues
from ssal_cli.project.classes import ClassId
from ssal_cli.project.goal import Drift, GoalEvent
from ssal_cli.project.images import Created, ImagesChanged
from ssal_cli.project.metrics import Metrics


class Answered(Edit):
    """Answers of a person, a file or the oracle. The answer "none of these" is the class `other`."""

    event: Literal["labels"] = "labels"
    origin: str
    classes: list[str] = []
    """Those that are new."""
    labels: Labels = []
    skipped: list[int] = []
    cleared: list[int] = []
    """Images whose answer is taken back."""
    checked: list[int] = []
    """Doubted labels at which a person has looked again."""


class ClassRenamed(Edit):
    event: Literal["rename"] = "rename"
    old: str
    new: str


class ClassDescribed(Edit):
    event: Literal["describe"] = "describe"
    name: str
    description: str


class ClassesMerged(Edit):
    event: Literal["merge"] = "merge"
    classes: list[str]
    into: str


class ClassesDeleted(Edit):
    """Their images lose their labels."""

    event: Literal["delete"] = "delete"
    classes: list[str]


class ClassesRestored(Edit):
    """Classes that were merged away or deleted come back under their ids, with these labels."""

    event: Literal["restore"] = "restore"
    classes: list[tuple[ClassId, str]]
    labels: Labels


class ClassMoved(Edit):
    event: Literal["move"] = "move"
    name: str
    place: int
    """In the list of classes, from 0."""


class ClassKeyed(Edit):
    event: Literal["key"] = "key"
    name: str
    key: str
    """What stands for the class on the page: a digit, an abbreviation, or nothing."""


class NamesSwitched(Change):
    """As `--names` or `--no-names`, without a training."""

    event: Literal["names"] = "names"
    used: bool


class BatchSelected(Change):
    event: Literal["select"] = "select"
    round: int
    strategy: str
    ids: list[int]
    scores: list[float]
    file: str
    seed: int
    seconds: float
    notes: list[str]
    settings: SettingValues
    """The strategy's own."""
    remembered: SettingValues


class LabelsDoubted(Change):
    event: Literal["review"] = "review"
    doubted: Labels
    """With the class that the model prefers."""


class ModelTrained(Change):
    event: Literal["train"] = "train"
    round: int
    snapshot: int
    """How many events there were when training began. Later ones did not reach the model."""
    folder: str
    checksum: int | None = None
    """Of the weights file, whose own format has none."""
    classes: list[str]
    """In the order of the model's outputs."""
    predicted: list[int]
    """How many pool images each of those is given."""
    drift: Drift | None = None
    ssl: str
    names: bool = False
    """Whether the class names were used as knowledge."""
    labeled: int
    steps: int
    resumed_at: int | None
    seconds: float
    unlabeled_used: float | None
    variant: str | None
    warnings: list[str]
    last_step: dict[str, float]
    settings: SettingValues
    """For the record, and to repeat the round. The model itself needs none of them."""
    remembered: SettingValues
    hardware: str
    versions: dict[str, str]

    @property
    def seed(self) -> int:
        return cast(int, self.settings["seed"])


class ModelScored(Change):
    event: Literal["evaluate"] = "evaluate"
    round: int
    metrics: Metrics


EditEvent = (
    Answered
    | ClassRenamed
    | ClassDescribed
    | ClassesMerged
    | ClassesDeleted
    | ClassesRestored
    | ClassMoved
    | ClassKeyed
)
Event = (
    Created
    | ImagesChanged
    | EditEvent
    | NamesSwitched
    | BatchSelected
    | AuditDrawn
    | LabelsDoubted
    | ModelTrained
    | ModelScored
    | GoalEvent
)
EVENT: TypeAdapter[Event] = TypeAdapter(
    Annotated[Event, Field(discriminator="event")], config=ConfigDict(defer_build=True)
)
