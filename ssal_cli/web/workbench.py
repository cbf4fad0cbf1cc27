"""The project and its background work, as the server's threads share them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.class_search import ClassSearch
from ssal_cli.project.classes import ClassId
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.web.background.supervisor import Supervisor

MOST_IMAGES = 5000
"""In one request."""


class Conflict(UsageError):
    """The tab was looking at an older state."""


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Workbench:
    """Saves wait for the turn, so slow work takes what it needs from the state and is done outside."""

    def __init__(self, project: Project, background: Supervisor) -> None:
        self.project, self.background = project, background
        self._turn = threading.RLock()
        self._search: tuple[object, ClassSearch] | None = None

    @contextmanager
    def reading(self) -> Iterator[State]:
        with self._turn:
            self.project.refresh()
            yield self.project.state

    @contextmanager
    def writing(self) -> Iterator[State]:
        with self._turn, self.project.writing(publish=False):
            yield self.project.state

    def class_search(self) -> ClassSearch:
        with self.reading() as state:
            classes = state.classes
            now = classes.ids, classes.names, list(map(classes.key, classes.ids))
            if self._search is None or self._search[0] != now:
                self._search = now, ClassSearch(classes)
            return self._search[1]


def name_of(state: State, class_id: ClassId) -> str:
    if not state.classes.exists(class_id):
        raise Conflict("Another tab or command has merged or deleted that class.")
    return state.classes.name(class_id)
