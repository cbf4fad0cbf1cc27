"""Any part of the pool in any order, as a list of ids. The page asks for the cards that it has room for."""

from typing import Annotated, Literal, TypedDict

import numpy as np
from pydantic import Field

from ssal_cli.common.errors import UsageError
from ssal_cli.project.classes import ClassId
from ssal_cli.web.background.messages import Outlook, PoolMap, Scores
from ssal_cli.web.cards import Cards, cards_of, doubts, is_blind
from ssal_cli.web.edits import ImageId
from ssal_cli.web.workbench import MOST_IMAGES, Request, Workbench

MOST_FOLDERS = 500
NO_MODEL = "There is no model yet. It needs labels of two classes, or the class names."


class Query(Request):
    show: Literal["all", "open", "labelled", "skipped", "doubted", "audited"] = "all"
    given: ClassId | None = None
    predicted: ClassId | None = None
    path: Annotated[str, Field(max_length=1000)] = ""
    """Any part of it, such as a folder."""
    order: Literal["path", "sure", "unsure", "novel"] = "path"
    like: Annotated[list[ImageId], Field(max_length=MOST_IMAGES)] = []
    text: Annotated[str, Field(max_length=300)] = ""
    """As `like`, it replaces the order."""
    points: Annotated[list[ImageId], Field(max_length=MOST_IMAGES)] | None = None
    """Of the map."""


class Image(Request):
    id: ImageId


class Folders(TypedDict):
    folders: list[str]


class MapPoints(TypedDict):
    ids: list[int]
    places: list[list[float]]
    sizes: list[int]
    """How many images each stands for."""
    given: list[int]
    """0 for none, as in `predicted`."""
    predicted: list[int]
    chances: list[float]


def find(bench: Workbench, query: Query) -> np.ndarray:
    outlook = bench.background.outlook
    with bench.reading() as state:
        images, labels = bench.project.images, state.labels | state.audit_labels
        blind = [*state.audit, *state.held, *state.goal.checked]
        listed = {"skipped": list(state.skipped), "doubted": list(doubts(state, outlook)), "audited": blind}
    ids, kept = images.ids, np.ones(len(images), bool)
    if query.show == "open":
        kept &= ~np.isin(ids, [*labels, *listed["skipped"]])
    elif query.show != "all":
        kept &= np.isin(ids, listed.get(query.show, list(labels)))
    if query.show == "doubted" and not kept.any():
        _require_model(outlook)
    if query.given:
        kept &= np.isin(ids, [image for image, each in labels.items() if each == query.given])
    if query.path:
        kept &= np.fromiter((query.path in path for path in images.paths), bool, len(ids))
    if query.points is not None:
        pool_map: PoolMap = bench.background.ask("pool_map")
        kept &= np.isin(ids, pool_map.ids[np.isin(pool_map.nearest, query.points)])
    if query.predicted:
        outlook = _require_model(outlook)
        kept &= np.isin(ids, outlook.ids[outlook.guesses[:, 0] == query.predicted])
    scores = _scores(bench, query, outlook)
    if query.predicted or scores:  # Where it stands in such a list would be a hint.
        kept &= ~np.isin(ids, blind)
    if scores is None:
        return ids[kept]
    rows = np.flatnonzero(np.isin(scores.ids, ids[kept]))
    return scores.ids[rows[np.argsort(-scores.scores[rows])]]


def _scores(bench: Workbench, query: Query, outlook: Outlook | None) -> Scores | None:
    if query.like:
        return bench.background.ask("like", query.like)
    if query.text.strip():
        return bench.background.ask("by_text", query.text)
    if query.order == "path":
        return None
    outlook = _require_model(outlook)
    confidence = outlook.chances[:, 0]
    return Scores(
        outlook.ids, {"sure": confidence, "unsure": -confidence, "novel": outlook.novelty}[query.order]
    )


def _require_model(outlook: Outlook | None) -> Outlook:
    if outlook is None or not outlook.has_model:
        raise UsageError(NO_MODEL)
    return outlook


def neighbours(bench: Workbench, request: Image) -> Cards:
    with bench.reading() as state:
        if is_blind(state, request.id):
            return cards_of(bench, [])
    return cards_of(bench, bench.background.ask("neighbours", request.id))


def folders(bench: Workbench, request: Request) -> Folders:
    with bench.reading():
        images = bench.project.images
    names = {path.rpartition("/")[0] for path in images.paths} - {""}
    return Folders(folders=[f"{name}/" for name in sorted(names)[:MOST_FOLDERS]])


def map_points(bench: Workbench, request: Request) -> MapPoints:
    pool_map: PoolMap = bench.background.ask("pool_map")
    cards = {card["id"]: card for card in cards_of(bench, pool_map.points.tolist())["cards"]}
    sizes = np.bincount(np.searchsorted(pool_map.points, pool_map.nearest), minlength=len(pool_map.points))
    shown = np.isin(pool_map.points, [image for image, card in cards.items() if not card["blind"]])
    points = [cards[image] for image in pool_map.points[shown].tolist()]
    best = [card["guesses"][0] if card["guesses"] else (0, 0.0) for card in points]
    return MapPoints(
        ids=[card["id"] for card in points],
        places=pool_map.places[shown].astype(float).round(4).tolist(),
        sizes=sizes[shown].tolist(),
        given=[card["label"] or 0 for card in points],
        predicted=[each for each, _ in best],
        chances=[chance for _, chance in best],
    )
