"""An image as the page shows it: its answer, and what the model makes of it."""

from collections.abc import Iterable
from typing import TypedDict

from ssal_cli.project.classes import ClassId
from ssal_cli.project.state import State
from ssal_cli.web.background.messages import Outlook
from ssal_cli.web.workbench import Workbench


class Card(TypedDict):
    id: int
    path: str
    label: ClassId | None
    skipped: bool
    blind: bool
    """It scores the model, so it gets no suggestion: people follow hints."""
    guesses: list[tuple[ClassId, float]]
    doubt: ClassId | None
    """The class that the model prefers to the given one."""


class Cards(TypedDict):
    version: int
    """The number of events behind them, by which the page tells a late reply from a newer one."""
    cards: list[Card]


def is_blind(state: State, image: int) -> bool:
    return state.scores(image) or state.goal.is_check(image)


def doubts(state: State, outlook: Outlook | None) -> dict[int, ClassId]:
    """The live model's and those of `ssal review`, unless someone has looked again since."""
    return {
        image: preferred
        for image, preferred in ((outlook.doubted if outlook else {}) | state.doubted).items()
        if state.labels.get(image, preferred) != preferred
        and not (image in state.checked or is_blind(state, image))
        and state.classes.exists(preferred)
    }


def cards_of(bench: Workbench, ids: Iterable[int]) -> Cards:
    """Ids that are not, or no longer, in the project are left out."""
    with bench.reading() as state:
        images, outlook = bench.project.images, bench.background.outlook
        doubted = doubts(state, outlook)
        cards = [
            Card(
                id=image,
                path=images.paths[images.row_of(image)],
                label=state.class_of(image),
                skipped=image in state.skipped,
                blind=is_blind(state, image),
                guesses=[],
                doubt=doubted.get(image),
            )
            for image in ids
            if image in images
        ]
        if outlook and outlook.has_model:
            for card, row in zip(cards, outlook.rows_of([card["id"] for card in cards]), strict=True):
                if row >= 0 and not card["blind"]:
                    pairs = zip(outlook.guesses[row].tolist(), outlook.chances[row].tolist(), strict=True)
                    card["guesses"] = [(each, round(p, 3)) for each, p in pairs if state.classes.exists(each)]
        return Cards(version=state.events, cards=cards)
