"""A project's commands as methods."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ssal_cli.api.calls import Location, Result, overrides_of, path_of, public
from ssal_cli.common.errors import UsageError
from ssal_cli.project import store

if TYPE_CHECKING:
    from ssal_cli.api.model import Model
else:
    Model = Any  # Its module imports torch.


class Embeddings(NamedTuple):
    """What the model made of the pool when it was trained. The arrays have a row for each image."""

    ids: np.ndarray
    embeddings: np.ndarray
    logits: np.ndarray
    classes: list[str]
    """Of the logits' columns."""


class Project:
    """A project's folder. Every call reads it afresh, so calls and commands can take turns.

    `settings` are those of `--set`, as keywords: `steps=100`, `realign={"queue": 5}`, or with dotted keys.
    `ssl`, `strategy` and `backbone` also take a class, and `config` takes what `--config` does.
    """

    @public
    def __init__(self, folder: Location) -> None:
        store.Project(path_of(folder))
        self.folder = path_of(folder).absolute()

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    @public
    def status(self) -> Result:
        from ssal_cli.commands.status import status

        return status(self._open())

    @public
    def add(self, path: Location) -> Result:
        from ssal_cli.commands.add import add

        return add(self._open(), path_of(path))

    @public
    def train(self, *, tensorboard: Location | None = None, **settings: Any) -> Result:
        from ssal_cli.commands.train import train

        curves = path_of(tensorboard) if tensorboard else None
        return train(self._open(), overrides_of(settings, "training"), curves)

    @public
    def select(
        self,
        budget: int,
        strategy: str | type | None = None,
        *,
        replace: bool = False,
        of_class: str | None = None,
        **settings: Any,
    ) -> Result:
        from ssal_cli.commands.select import select

        overrides = overrides_of(settings | {"strategy": strategy}, "selection")
        return select(self._open(), budget, overrides, replace, of_class)

    @public
    def label(
        self, file: Location | Mapping[Any, Any] | None = None, *, new_classes: Sequence[str] = ()
    ) -> Result:
        """From a file or a dict of ids or paths to classes. With neither, a simulation's hidden labels."""
        from ssal_cli.commands.label import ask_oracle, give_labels, import_labels

        project = self._open()
        if isinstance(file, Mapping):
            return give_labels(project, file, new_classes)
        if file is not None:
            return import_labels(project, path_of(file), new_classes)
        if not project.state.simulation:
            raise UsageError("Pass a label file or a dict, or run `ssal label` for the labelling page.")
        return ask_oracle(project)

    @public
    def find(
        self, text: str = "", *, like: Sequence[int | Location] = (), count: int = 20, **settings: Any
    ) -> Result:
        from ssal_cli.commands.find import find

        return find(self._open(), text, [*map(str, like)], count, overrides_of(settings, "selection"))

    @public
    def goal(self, accuracy: float | None) -> Result:
        """None gives the goal up."""
        from ssal_cli.commands.goal import set_goal

        return set_goal(self._open(), accuracy)

    @public
    def audit(self, count: int, *, replace: bool = False, device: str = "auto") -> Result:
        from ssal_cli.commands.audit import draw_audit

        return draw_audit(self._open(), count, replace, device)

    @public
    def evaluate(self, *, wanted: Sequence[float] = (), device: str = "auto") -> Result:
        from ssal_cli.commands.evaluate import evaluate

        return evaluate(self._open(), device, wanted)

    @public
    def run(
        self,
        rounds: int | None = None,
        budget: int | None = None,
        strategy: str | type | None = None,
        **settings: Any,
    ) -> Result:
        """With a goal, `rounds` may be left out."""
        from ssal_cli.commands.run import run

        if budget is None:
            raise UsageError("run needs a budget: how many images to pick in a round.")
        return run(self._open(), rounds, budget, overrides_of(settings | {"strategy": strategy}, "both"))

    @public
    def predict(self, out: Location, path: Location | None = None, *, device: str = "auto") -> Result:
        from ssal_cli.commands.predict import predict

        return predict(self._open(), path_of(path) if path else None, path_of(out), device)

    @public
    def export(self, out: Location) -> Result:
        from ssal_cli.commands.export import export_model

        return export_model(self._open(), path_of(out))

    @public
    def sort(self, out: Location, *, links: bool = False) -> Result:
        from ssal_cli.commands.sort import export_sorted

        return export_sorted(self._open(), path_of(out), links)

    @public
    def model(self, *, device: str = "auto") -> Model:
        """The current model, which stays as it is whatever happens to the project."""
        from ssal_cli.api.model import Model
        from ssal_cli.workspace.predictions import load_classifier

        project = self._open()
        return Model(load_classifier(project, project.current_model()), device)

    @public
    def probabilities(self, images: Any, *, device: str = "auto") -> np.ndarray:
        """Short for `model().predict(images).probabilities`."""
        return self.model(device=device).predict(images).probabilities

    @public
    def embeddings(self) -> Embeddings:
        from ssal_cli.workspace.saved import saved_prediction

        project = self._open()
        model = project.current_model()
        ids, embeddings = (project.files_of(model).array(name) for name in ("ids", "embeddings"))
        prediction = saved_prediction(project, model, ids)[1]
        return Embeddings(ids, embeddings, prediction.logits, prediction.classes)

    def _open(self) -> store.Project:
        return store.Project(self.folder)
