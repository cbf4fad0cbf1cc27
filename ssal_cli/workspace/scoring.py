"""Scoring a model. Nothing that is computed here feeds back into training."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch.nn import functional as F

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.progress import warn
from ssal_cli.compute.devices import pick_embedding_device
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.metrics import Accuracies, Gain, Metrics
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.reporting.bursts import find_bursts
from ssal_cli.reporting.interval import Sample
from ssal_cli.reporting.metrics import (
    class_scores,
    is_right,
    new_images,
    score,
)
from ssal_cli.reporting.sampling import shuffled
from ssal_cli.workspace.audits import Audited
from ssal_cli.workspace.baseline import linear_probe
from ssal_cli.workspace.diagnostics import POOL_SAMPLE, diagnostics
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.goal_labels import checked_labels
from ssal_cli.workspace.predictions import load_classifier, predict_foreign, predict_own
from ssal_cli.workspace.truth import pool_truth, truth_of_test_set

MISTAKES_KEPT = 24


class Scored(NamedTuple):
    """The images that score a model."""

    words: str
    catalog: Catalog
    truth: list[str]
    sample: Sample


class Scoring:
    """Scores a project's models, and changes nothing in it. What the rounds share is computed once."""

    def __init__(self, project: Project, audited: Audited | None, device: str) -> None:
        self._project, self._state, self._device = project, project.state, device
        self._has_test = bool(self._state.count("test"))
        self._audited = audited
        self._right: dict[int, np.ndarray] = {}
        """By round, on the images that all rounds share."""

    def measure(self, model: Model) -> Metrics:
        scored = self._shared or self._unlabeled(model, whole=model is self._state.model)
        if self._has_test or self._state.held:  # Only an audit of the pool makes no claim about new images.
            scored = scored._replace(sample=self._bursts[0])
        prediction = self._predict(model, scored)
        metrics = Metrics(scored_on=scored.words, scored=len(scored.truth))
        metrics.update(score(prediction, scored.truth, scored.sample))
        if model is self._state.model:
            metrics.update(self._details(model, scored, prediction))
        if self._state.simulation:
            metrics.update(diagnostics(self._project, model, self._truth_of, self._device))
        return metrics

    def _details(self, model: Model, scored: Scored, prediction: Prediction) -> Metrics:
        state, audited, (_, catalog, truth, sample) = self._state, self._audited, scored
        drawn_by_it = audited is not None and audited.drawn_by == model.folder
        per_class = class_scores(prediction, truth, sample, drawn_by_it)
        if audited and not state.held:
            for name, count in audited.class_counts(model, prediction.labels).items():
                per_class.setdefault(name, {"precision": None, "recall": None})["count"] = count
        wrong = shuffled(np.flatnonzero(~is_right(prediction, truth)))[:MISTAKES_KEPT].tolist()
        details = Metrics(
            per_class=per_class,
            mistakes=[(int(catalog.ids[row]), truth[row], prediction.labels[row]) for row in wrong],
            gains=self._gains(model, scored),
        )
        if self._shared:
            details["new_images"] = new_images(prediction, truth, *self._bursts)
        # A simulation has `compare` for its baselines.
        wanted = not state.simulation and state.is_current(model)
        if wanted and (probe := linear_probe(self._project, model, catalog, self._device)):
            alone = score(probe, truth, sample)
            details["baseline"] = Accuracies(
                accuracy=alone["accuracy"], balanced_accuracy=alone["balanced_accuracy"]
            )
        return details

    def _gains(self, model: Model, scored: Scored) -> list[Gain]:
        """Over the model before, and over that with about half the labels, since one batch shows little."""
        folder, half = self._project.folder, model.training.labeled / 2
        earlier = [each for each in self._state.models.values() if (folder / each.folder).is_dir()][:-1]
        if not earlier:
            return []
        rivals = (earlier[-1], min(earlier, key=lambda each: abs(each.training.labeled - half)))
        scored = scored if self._shared else self._unlabeled(model, whole=False)

        def right_by(each: Model) -> np.ndarray:
            known = self._right.get(each.round)
            return is_right(self._predict(each, scored), scored.truth) if known is None else known

        gains, now = [], right_by(model)
        for number, rival in {each.round: each for each in rivals}.items():
            try:
                before = right_by(rival)
            except SsalError as error:
                warn(f"The model cannot be compared with that of round {number}: {error}")
                continue
            gains.append(
                Gain(
                    **scored.sample.difference(now, before),
                    round=number,
                    labeled=rival.training.labeled,
                    better=int((now & ~before).sum()),
                    worse=int((before & ~now).sum()),
                )
            )
        return gains

    def _predict(self, model: Model, scored: Scored) -> Prediction:
        predict = predict_foreign if self._has_test else predict_own
        prediction = predict(self._project, model, scored.catalog, self._device)
        if self._shared:
            self._right[model.round] = is_right(prediction, scored.truth)
        return prediction

    @cached_property
    def _shared(self) -> Scored | None:
        """None in a simulation without a test set, where each model has its own unlabelled images."""
        project, audited = self._project, self._audited
        if audited:
            words = "held-out folders" if self._state.held else "audit batch"
            return Scored(words, project.images.only(audited.ids), audited.truth, audited.sample)
        if self._has_test:
            test = project.test_set
            return Scored("test set", test, truth_of_test_set(project), Sample.uniform(len(test)))
        return None

    def _unlabeled(self, model: Model, whole: bool) -> Scored:
        project = self._project
        ids = shuffled(project.pool.ids)
        ids = ids[~np.isin(ids, project.files_of(model).array("labeled_ids"))]
        ids = np.sort(ids if whole else ids[:POOL_SAMPLE])
        if not len(ids):
            raise UsageError("There is no test set, and no unlabelled image is left to score on.")
        return Scored(
            "unlabelled pool", project.pool.only(ids), self._truth_of(ids), Sample.uniform(len(ids))
        )

    def _truth_of(self, ids: np.ndarray) -> list[str]:
        return [self._pool_truth[row] for row in self._project.pool.rows_of(ids).tolist()]

    @cached_property
    def _pool_truth(self) -> list[str]:
        return pool_truth(self._project, self._project.pool.ids)

    @cached_property
    def _bursts(self) -> tuple[Sample, np.ndarray]:
        """The shared sample with its bursts, and which of its images are unlike every training image."""
        project, state, scored = self._project, self._state, self._shared
        assert scored and state.model
        classifier, trained = load_classifier(project, state.model), project.pool.only(list(state.labels))
        if (images := classifier.description.images) and images.from_scratch:
            return scored.sample, np.ones(len(scored.truth), bool)  # No frozen features mean anything.
        own, theirs = (
            F.normalize(
                Encoded.for_model(each, classifier, pick_embedding_device(self._device)).features.plain()
            ).numpy()
            for each in (scored.catalog, trained)
        )
        labels = state.named(state.labels)
        found = find_bursts(own, scored.truth, theirs, [labels[image] for image in trained.ids.tolist()])
        return Sample(scored.sample.weights, found.numbers), ~found.like_training


def true_pool_accuracy(project: Project, model: Model, device: str) -> float:
    """In a simulation, the share of the pool whose given or delivered label is right."""
    pool, state = project.pool, project.state
    labels = dict(zip(pool.ids.tolist(), predict_own(project, model, pool, device).labels, strict=True))
    labels |= {image: each.label for image, each in checked_labels(project).items() if image in labels}
    labels |= state.named(state.labels)
    return float(np.equal(list(labels.values()), pool_truth(project, pool.ids)).mean())
