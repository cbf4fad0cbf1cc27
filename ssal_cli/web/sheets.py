"""The stream of labelling: which screenful of images comes next."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ssal_cli.common.errors import SsalError
from ssal_cli.project.classes import ClassId
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.web.background.messages import Outlook
from ssal_cli.web.cards import Cards, cards_of, is_blind
from ssal_cli.web.edits import ImageId
from ssal_cli.web.workbench import MOST_IMAGES, Request, Workbench
from ssal_cli.workspace.batch import answerable_rows
from ssal_cli.workspace.goal_asking import Ask

EASY_CHANCE, LEAST_EASY, LEAST_LABELS = 0.9, 12, 6
"""An easy page comes by itself once a class has this many images of this confidence, and this many labels.

With fewer labels, the model is also sure of similar classes that it has not met yet.
"""

Kind = Literal["hard", "easy", "check", "batch", "wait", "reached", "done"]
Size = Annotated[int, Field(ge=1, le=MOST_IMAGES)]


class Wish(Request):
    mode: Literal["mixed", "hard", "easy"] = "mixed"
    hard: Size = 12
    """How many images fit on the screen with their suggestions."""
    easy: Size = 40
    """How many fit without."""
    easy_is_due: bool = False
    """In the mixed stream."""
    ahead: bool = False
    """The tab still shows images, and wants the sheet after them."""
    beyond_goal: bool = False
    avoid: Annotated[list[ImageId], Field(max_length=2 * MOST_IMAGES)] = []
    """Those that the tab is showing, or has passed over."""


class Choice(NamedTuple):
    kind: Kind
    ids: list[int]
    label: ClassId | None = None


class Sheet(Cards):
    kind: Kind
    label: ClassId | None
    """The class of an easy page."""


def next_sheet(bench: Workbench, wish: Wish) -> Sheet:
    with bench.reading() as state:
        choice = _put_up(state, wish) or _easy(bench.project, bench.background.outlook, wish)
        has_goal = state.goal.accuracy is not None and not wish.beyond_goal
    if choice is None and bench.background.outlook is None and not bench.background.failures:
        choice = Choice("wait", [])
    if choice is None:
        choice = _towards_goal(bench, wish) if has_goal else _hard(bench, wish, wish.hard)
    return Sheet(**cards_of(bench, choice.ids), kind=choice.kind, label=choice.label)


def _put_up(state: State, wish: Wish) -> Choice | None:
    """Open checks, and what a command has selected, come first and in their own order."""
    ids = _first_open(state, wish, state.goal.open_checks(state)) or _first_open(state, wish, state.pending)
    return Choice("check" if is_blind(state, ids[0]) else "batch", ids) if ids else None


def _towards_goal(bench: Workbench, wish: Wish) -> Choice:
    if wish.ahead:  # The next step depends on every answer, and no check may be drawn from images on screen.
        return Choice("wait", [])
    try:
        ask: Ask = bench.background.ask("towards_goal", wish.hard)
    except SsalError:
        if not bench.background.failures:
            raise
        return _hard(bench, wish, wish.hard)
    if ask.kind == "done":
        return Choice("reached", [])
    if ask.kind != "teach":
        return Choice("check" if ask.kind == "check" else "hard", ask.ids)
    choice = _hard(bench, wish, ask.count)
    bench.background.ask("handed_out", choice.ids)
    return choice


def _hard(bench: Workbench, wish: Wish, count: int) -> Choice:
    """Without picks that are still open, because the learner is behind or has stopped, any images will do."""
    outlook = bench.background.outlook
    with bench.reading() as state:

        def first(ids: Iterable[int]) -> list[int]:
            return _first_open(state, wish, (image for image in ids if not is_blind(state, image)))[:count]

        ids = first(outlook.picks if outlook else [])
        ids = ids or first(
            map(int, np.random.default_rng(state.seed).permutation(_offered(bench.project, wish)))
        )
        return Choice("hard" if ids else "wait" if state.waiting or wish.ahead else "done", ids)


def _first_open(state: State, wish: Wish, ids: Iterable[int]) -> list[int]:
    avoided = set(wish.avoid)
    return list(islice((image for image in ids if state.is_open(image) and image not in avoided), wish.hard))


def _easy(project: Project, outlook: Outlook | None, wish: Wish) -> Choice | None:
    """By turns with the hard images. Once a goal's checks have begun, they are the shorter way."""
    in_turn = wish.easy_is_due and not project.state.goal.attempt_in_force(project.state)
    if not (outlook and (wish.mode == "easy" or (wish.mode == "mixed" and in_turn))):
        return None
    page = _easy_page(project, outlook, wish)
    return page if page and (wish.mode == "easy" or len(page.ids) >= min(LEAST_EASY, wish.easy)) else None


def _easy_page(project: Project, outlook: Outlook, wish: Wish) -> Choice | None:
    """The surest images of one class: of those that fill a page, the one with the fewest labels."""
    if not outlook.has_model:
        return None
    state, guesses, chances = project.state, outlook.guesses[:, 0], outlook.chances[:, 0]
    offered = np.isin(outlook.ids, _offered(project, wish)) & np.isin(guesses, state.classes.ids)
    labels = Counter(state.labels.values())
    known = [each for each, count in labels.items() if count >= LEAST_LABELS or wish.mode == "easy"]
    easy = offered & (chances >= EASY_CHANCE) & np.isin(guesses, known)
    if wish.mode == "easy" and easy.sum() < LEAST_EASY:
        easy = offered
    if not easy.any():
        return None
    sizes = np.bincount(guesses[easy]).clip(max=wish.easy)
    fullest = map(ClassId, np.flatnonzero(sizes == sizes.max()).tolist())
    label = min(fullest, key=lambda each: labels[each])
    rows = np.flatnonzero(easy & (guesses == label))
    surest = map(int, outlook.ids[rows[np.argsort(-chances[rows])]])
    ids = list(islice((image for image in surest if not is_blind(state, image)), wish.easy))
    return Choice("easy", ids, label) if ids else None


def _offered(project: Project, wish: Wish) -> np.ndarray:
    """The ids of the pool that may be asked about."""
    return project.pool.ids[
        answerable_rows(project.state, project.pool) & ~np.isin(project.pool.ids, wish.avoid)
    ]
