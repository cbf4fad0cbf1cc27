"""Which of a project's answers may score a model, and how many images each stands for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.project.audits import AuditDrawn
from ssal_cli.project.events import Answered
from ssal_cli.project.images import Created
from ssal_cli.project.metrics import Estimate
from ssal_cli.project.state import Model, State
from ssal_cli.project.store import Project
from ssal_cli.reporting.interval import Sample
from ssal_cli.reporting.metrics import class_count, predicted_counts
from ssal_cli.reporting.sampling import Audit, combined_weights
from ssal_cli.workspace.saved import saved_prediction

OFFER = (
    "This project has no test set, and the labels that it trains on would flatter the model. Run "
    "`ssal evaluate --audit 100` to draw random images, label them, and run `ssal evaluate` again."
)


def copies_of_training(project: Project) -> np.ndarray:
    """A mask over the pool: images with a training label, and those with the same content."""
    pool = project.pool
    return np.isin(pool.pixel_digests, pool.pixel_digests[pool.rows_of(list(project.state.labels))])


def can_score(state: State) -> bool:
    unlabeled = state.simulation and len(state.labels) < state.count("pool")
    return bool(unlabeled or state.count("test") or state.audit_labels)


def lacks_scores(state: State, model: Model) -> bool:
    """Only the newest model is scored by class, which an earlier release did not do."""
    return not model.metrics or (model is state.model and "per_class" not in model.metrics)


def unanswered(state: State) -> int:
    """Audit images that are waiting, skipped or given up."""
    return len(state.audit - state.audit_labels.keys())


def unaudited(project: Project) -> int:
    """Images that came after the last audit that has answers."""
    state = project.state
    audits = [
        each.event for each in _draws(state) if not state.audit_labels.keys().isdisjoint(each.event.ids)
    ]
    last_id = audits[-1].last_id if audits else None
    return 0 if last_id is None else int((_scope(project) > last_id).sum())


class Audited:
    """The answers that can score. An audit that is partly labelled counts as far as it goes."""

    def __init__(self, project: Project) -> None:
        self._project, state = project, project.state
        self._scope = scope = _scope(project)
        scoring = np.isin(scope, list(state.audit_labels))
        scoring &= ~np.isin(scope, project.pool.ids[copies_of_training(project)])
        if not scoring.any():
            waiting = sum(map(state.scores, state.pending))
            waits = f"{waiting:,} images of the audit batch have no label yet. Run `ssal label`."
            raise UsageError(waits if waiting else OFFER)

        # Labels that were given to held-out images outside an audit are no random sample of any others.
        given = scoring & ~np.isin(scope, list(state.audit))
        labeled = scoring | np.isin(scope, list(state.labels))
        audits, drawers = [], set()
        for event, own, before in _draws(state):
            ids, chances = np.array(event.ids), np.array(event.chances or [1.0] * len(event.ids))
            answered = own & np.isin(ids, scope[scoring])
            covered = scope <= (scope[-1] if event.last_id is None else event.last_id)
            known = given | (labeled & np.isin(scope, before))
            audits.append(Audit(np.searchsorted(scope, ids[answered]), chances[answered], covered, known))
            drawers.add(event.model)
        self._weights = np.where(given, 1, combined_weights(audits, len(scope)))

        self.ids = scope[scoring]
        self.truth = [state.classes.name(state.audit_labels[image]) for image in self.ids.tolist()]
        self.sample = Sample(self._weights[scoring])
        self.drawn_by = drawers.pop() if len(drawers) == 1 else None
        """The folder of the model across whose predictions all audits were drawn, if there is one."""

    def class_counts(self, model: Model, guesses: list[str]) -> dict[str, Estimate]:
        """In the pool, as far as the audits cover it. `guesses` are the model's for `ids`."""
        state, trained = self._project.state, defaultdict[str, float](float)
        weights = self._weights[np.searchsorted(self._scope, list(state.labels))]
        for name, weight in zip(state.named(state.labels).values(), weights.tolist(), strict=True):
            trained[name] += weight
        # The model's own counts help only while the audits stand for exactly the images that it has not seen.
        helps = state.is_current(model) and (weights == 1).all() and not unaudited(self._project)
        predicted = self._predicted(model) if helps else Counter()
        truth, guessed, counts = np.array(self.truth), np.array(guesses), {}
        for name, known in state.label_counts().items():
            rest = class_count(
                truth == name, self.sample, guessed == name if helps else None, predicted[name]
            )
            estimate, *interval = (
                max(round(trained[name] + each), known) for each in (rest["estimate"], *rest["interval"])
            )
            counts[name] = Estimate(estimate=estimate, interval=[*interval])
        return counts

    def _predicted(self, model: Model) -> Counter[str]:
        """Among the images without a training label."""
        project, counts = self._project, predicted_counts(self._project.state, model)
        counts.subtract(
            saved_prediction(project, model, np.array(sorted(project.state.labels), int))[1].labels
        )
        return counts


def audited_of(project: Project) -> Audited | None:
    """None where there are other labels to score on."""
    return None if project.state.count("test") or project.state.simulation else Audited(project)


def _scope(project: Project) -> np.ndarray:
    """The ids of the images that audits are about."""
    ids, held = project.images.ids, project.state.held
    return ids[np.isin(ids, list(held))] if held else ids


class _Draw(NamedTuple):
    event: AuditDrawn
    own: np.ndarray
    """A mask over its images. One that was given up and drawn again belongs to the later audit."""
    before: list[int]
    """The images that were labelled before it, or belong to an earlier audit."""


def _draws(state: State) -> Iterator[_Draw]:
    events = [event for events in state.rounds.values() for event in events]
    owner = {image: event for event in events if isinstance(event, AuditDrawn) for image in event.ids}
    before: set[int] = set()
    for event in events:
        if isinstance(event, Created | Answered):
            before.update(image for image, _ in event.labels if image not in owner)
        elif isinstance(event, AuditDrawn):
            yield _Draw(event, np.array([owner[image] is event for image in event.ids]), list(before))
            before.update(image for image in event.ids if owner[image] is event)
