"""A random batch to score on, for projects without a test set."""

from typing import TypedDict

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import Count, checked
from ssal_cli.ingest.progressive import finish
from ssal_cli.project.audits import AuditDrawn
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.reporting.sampling import draw
from ssal_cli.workspace.audits import copies_of_training
from ssal_cli.workspace.batch import eligible_rows, write_batch
from ssal_cli.workspace.saved import saved_prediction


class Drawn(TypedDict):
    round: int
    labeled: int
    ids: list[int]
    batch: str
    next: str


def draw_audit(project: Project, count: int, replace: bool = False, device: str = "auto") -> Drawn:
    """From the held-out folders if there are any, else from the pool's unlabelled images.

    It is spread over the classes that the newest model predicts, so that rare ones are seen too.
    """
    checked(Count, audit=count)
    state, model = project.state, project.state.model
    if state.simulation or state.count("test"):
        raise UsageError("This project has labels to score on, and needs no audit. Run `ssal evaluate`.")
    project.require_writable()
    finish(project)
    predicted_ids = _candidates(project, count, replace)
    classes, confidence = _guesses(project, model, predicted_ids, device)
    last_id = int(project.images.ids[-1])

    with project.writing():
        kept = np.isin(predicted_ids, _candidates(project, count, replace))
        rng = np.random.default_rng([state.seed, 2, state.events])
        rows, chances = draw(classes[kept], confidence[kept], min(count, int(kept.sum())), rng)
        ids = predicted_ids[kept][rows].tolist()
        file = write_batch(project, ids)
        project.commit(
            AuditDrawn(
                ids=ids,
                file=file.relative_to(project.folder).as_posix(),
                chances=chances.tolist(),
                last_id=last_id,
                model=model.folder if model else None,
            )
        )
    return Drawn(round=state.round, labeled=len(state.labels), ids=ids, batch=str(file), next="ssal label")


def _candidates(project: Project, count: int, replace: bool) -> np.ndarray:
    state = project.state
    if state.pending and not replace:
        kind = "An audit" if state.scores(state.pending[0]) else "A batch"
        raise UsageError(
            f"{kind} is waiting for {len(state.pending):,} labels. Finish it with `ssal label`, or give it "
            f"up with `ssal evaluate --audit {count} --replace`."
        )
    # The rest of an audit that was given up may be drawn again, or a small class could be lost for good.
    open_ids = [image for image in sorted(state.held or state.audit) if state.is_open(image)]
    faults = project.images.faults(project.images.rows_of(open_ids).tolist())
    candidates = np.array([image for image in open_ids if image not in faults], np.int64)
    if not state.held:
        drawable = eligible_rows(project) | np.isin(project.pool.ids, candidates)
        candidates = project.pool.ids[drawable & ~copies_of_training(project)]
    if count > len(candidates):
        raise UsageError(f"--audit {count:,} is too many: {len(candidates):,} images can be drawn.")
    return candidates


def _guesses(
    project: Project, model: Model | None, ids: np.ndarray, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's predicted class, as a number, and its confidence. Without a model all are alike."""
    if model is None:
        return np.zeros(len(ids)), np.zeros(len(ids))
    seen, prediction = saved_prediction(project, model, ids)
    if not seen.all():
        from ssal_cli.workspace.predictions import predict_own

        prediction = predict_own(project, model, project.images.only(ids), device)
    return prediction.logits.argmax(1), prediction.confidence
