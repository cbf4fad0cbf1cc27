"""Choosing the next images to label."""

import time
from typing import NamedTuple, TypedDict

import numpy as np

from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.common.progress import note
from ssal_cli.common.settings import Count, checked
from ssal_cli.config.overrides import ENCODER_SETTINGS, Overrides
from ssal_cli.config.resolve import Context, Selection, resolve, resolve_selection, to_remember
from ssal_cli.ingest.progressive import finish
from ssal_cli.labels.names import match_names
from ssal_cli.project.classes import ClassId
from ssal_cli.project.events import BatchSelected
from ssal_cli.project.evidence import Evidence
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.strategies import DEFAULT
from ssal_cli.strategies.base import Pool, choose, require_choosable
from ssal_cli.training.config import TrainConfig
from ssal_cli.workspace.batch import eligible_rows, require_untouched, write_batch
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.fitting import Lesson, fit_closed_form
from ssal_cli.workspace.goal import stored_prediction
from ssal_cli.workspace.goal_asking import Ask, ask_next, note_guesses
from ssal_cli.workspace.names import hints_from_names
from ssal_cli.workspace.pools import (
    blind_pool,
    cold_pool,
    fitted_pool,
    require_meaningful_features,
    stored_pool,
)
from ssal_cli.workspace.saved import description_of

NOTES = {
    "check": "These are random checks. Label each as you see it: a skipped one counts as wrong.",
    "answer": "These are the images whose predicted label is most likely to be wrong.",
}


class Picked(NamedTuple):
    strategy: str
    scores: dict[int, float]
    """By image, in pick order."""
    seconds: float
    notes: list[str]


class Selected(TypedDict):
    round: int
    strategy: str
    ids: list[int]
    seconds: float
    notes: list[str]
    batch: str
    next: str


def select(
    project: Project, budget: int, overrides: Overrides, replace: bool = False, wanted: str | None = None
) -> Selected:
    """`overrides` names the strategy and its settings, and may name the encoder, device and seed.

    `wanted` is a class of which to find more. The picks are made on a snapshot, and those that someone has
    answered meanwhile are left out. With a goal the batch may be smaller, and may hold checks.
    """
    budget, selection, state = checked(Count, budget=budget), resolve_selection(overrides), project.state
    project.require_writable()
    finish(project)
    if not replace:
        require_untouched(project)
    context = Context.of(state)
    config = resolve(selection.shared, context)
    ask = (
        _goal_asks(project, budget, selection) if state.goal.accuracy is not None and wanted is None else None
    )
    if ask and ask.ids:
        picked = Picked(f"goal-{ask.kind}", dict.fromkeys(ask.ids, 0.0), 0.0, [NOTES[ask.kind]])
    else:
        eligible = eligible_rows(project)
        budget = min(ask.count, int(eligible.sum())) if ask else budget
        picked = _pick(project, selection, config, eligible, budget, wanted)
        if ask:
            note_guesses(project, *stored_prediction(project), list(picked.scores))
    scores, seconds = picked.scores, picked.seconds

    with project.writing():
        if not replace:
            require_untouched(project)
        ids = [image for image in scores if state.is_open(image) and (ask or not state.scores(image))]
        file = write_batch(project, ids)
        project.commit(
            BatchSelected(
                round=state.round,
                strategy=picked.strategy,
                ids=ids,
                scores=[scores[image] for image in ids],
                file=file.relative_to(project.folder).as_posix(),
                seed=config.seed,
                seconds=seconds,
                notes=picked.notes,
                settings=selection.strategy.config.model_dump(),
                remembered=to_remember(config, selection.shared, context),
            )
        )
    for line in picked.notes:
        note(line)
    return Selected(
        round=state.round,
        strategy=picked.strategy,
        ids=ids,
        seconds=seconds,
        notes=picked.notes,
        batch=str(file),
        next="ssal label",
    )


def _goal_asks(project: Project, budget: int, selection: Selection) -> Ask | None:
    """None once it is reached, when further labels are for the model's sake."""
    state = project.state
    if Evidence(project).reached:
        return None
    if state.model and not state.goal.open_checks(state):
        project.current_model()  # The plan, and any labels that it fixes, must come from the newest.
    ask = ask_next(project, *stored_prediction(project), budget, own_strategy=selection.name != DEFAULT)
    return None if ask.kind == "done" else ask


def _pick(
    project: Project,
    selection: Selection,
    config: TrainConfig,
    eligible: np.ndarray,
    budget: int,
    wanted: str | None,
) -> Picked:
    state = project.state
    by_names = config.uses_names and state.model is None and len(state.classes) > 1
    require_choosable(selection.strategy, int(eligible.sum()), budget, by_names or state.model is not None)
    pool, columns = _pool(project, selection, config, eligible, by_names)
    if wanted is not None:
        pool.wanted = _column_of(wanted, state, columns, selection, pool)

    started = time.perf_counter()
    seed = int(np.random.SeedSequence([config.seed, state.round]).generate_state(1)[0])
    picks = choose(selection.strategy, pool, budget, seed)
    seconds = round(time.perf_counter() - started, 3)
    scores = dict(zip(project.pool.ids[picks.rows.numpy()].tolist(), picks.scores.tolist(), strict=True))
    return Picked(selection.name, scores, seconds, pool.notes)


def _pool(
    project: Project, selection: Selection, config: TrainConfig, eligible: np.ndarray, by_names: bool
) -> tuple[Pool, list[ClassId]]:
    """From the round's model, or without one from the frozen encoder. Also the classes of its columns."""
    state = project.state
    encoded = Encoded.for_settings(project.pool, state, config)
    if selection.name == "random":
        return blind_pool(state, encoded, eligible, state.classes.ids), state.classes.ids
    if state.model:
        model = project.current_model()
        _require_same_encoder(project, selection, config)
        return stored_pool(project, model, eligible, encoded.device), model.classes
    if by_names:
        lesson = Lesson.of(state, encoded, all_classes=True)
        fit = fit_closed_form(lesson, encoded, config, hints_from_names(state, lesson, encoded))
        return fitted_pool(state, encoded, eligible, lesson.classes, fit.pool, fit.linear), lesson.classes
    require_meaningful_features(config.backbone, config.from_scratch)
    return cold_pool(state, encoded, eligible), state.classes.ids


def _require_same_encoder(project: Project, selection: Selection, config: TrainConfig) -> None:
    """Only if the user names one. Otherwise the model's is meant, whatever a preset would choose today."""
    images = description_of(project, project.current_model()).images
    if images and selection.shared.keys() & set(ENCODER_SETTINGS):
        trained, asked = images.encoder, config.encoder_spec
        if (trained.name, trained.size, trained.weights) != (asked.name, asked.size, asked.weights):
            raise UsageError(
                f"The model was trained on {trained.name} at {trained.size} pixels, and selection uses its "
                "embeddings. To change the backbone, run `ssal train` first."
            )


def _column_of(wanted: str, state: State, columns: list[ClassId], selection: Selection, pool: Pool) -> int:
    name = match_names([wanted], {each: each for each in state.classes.names})[wanted]
    if name not in state.classes:
        raise unknown("class", wanted, state.classes.names)
    if selection.name != DEFAULT:
        raise UsageError(f"--class works with the strategy {DEFAULT}, not with {selection.name}.")
    if not (pool.has_model and state.classes.id(name) in columns):
        raise UsageError(
            f"No model knows the class {name!r} yet. Label an image of it and run `ssal train`, or look for "
            "one with `ssal find`."
        )
    return columns.index(state.classes.id(name))
