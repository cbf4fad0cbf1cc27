"""What a model said about the pool when it was trained. Reading it needs no torch."""

import numpy as np
from pydantic import ValidationError

from ssal_cli.classifier.description import Description
from ssal_cli.classifier.prediction import Prediction
from ssal_cli.common.errors import SsalError
from ssal_cli.project.model_files import DESCRIPTION, RETRAIN
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project


def description_of(project: Project, model: Model) -> Description:
    """With today's class names."""
    try:
        stored = Description.model_validate_json(project.files_of(model).description())
    except ValidationError:
        path = project.folder / model.folder / DESCRIPTION
        raise SsalError(f"{path} is damaged, or comes from a newer ssal. {RETRAIN}") from None
    return stored.model_copy(update={"classes": project.state.names_of(model)})


def saved_prediction(project: Project, model: Model, ids: np.ndarray) -> tuple[np.ndarray, Prediction]:
    """Which of the ascending ids have a saved prediction, and the prediction for those."""
    files, names = project.files_of(model), project.state.names_of(model)
    seen, rows = files.rows_of(ids)
    logits = files.logits(rows) if len(rows) else np.empty((0, len(names)), np.float32)
    has_novelty = len(rows) and "novelty" in files.arrays()
    novelty = files.array("novelty", rows) if has_novelty else np.zeros(len(rows), np.float32)
    return seen, Prediction.by_class(names, logits, novelty)


def suggestions(project: Project, ids: list[int]) -> dict[int, tuple[str, float]]:
    """The newest model's class and confidence. Never for an audit or a check: people follow hints."""
    state = project.state
    wanted = np.array(
        sorted(image for image in ids if not (state.scores(image) or state.goal.is_check(image))), np.int64
    )
    if state.model is None or not len(wanted):
        return {}
    seen, prediction = saved_prediction(project, state.model, wanted)
    guesses = zip(wanted[seen].tolist(), prediction.labels, prediction.confidence.tolist(), strict=True)
    return {image: (label, round(confidence, 4)) for image, label, confidence in guesses}
