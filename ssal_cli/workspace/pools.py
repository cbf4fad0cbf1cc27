"""A project as the `Pool` that a strategy picks from."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.errors import UsageError
from ssal_cli.learner import HeadOutput
from ssal_cli.project.classes import ClassId
from ssal_cli.project.state import Model, State
from ssal_cli.project.store import Project
from ssal_cli.strategies.base import Head, Pool
from ssal_cli.training.feeds import FeatureConfig, FeatureFeed
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.predictions import load_classifier
from ssal_cli.workspace.probe import LinearProbe, NetworkProbe, predictor_of


def blind_pool(state: State, encoded: Encoded, eligible: np.ndarray, columns: Sequence[ClassId]) -> Pool:
    """Without features, which random selection does not need. `columns` numbers the classes."""
    column = {class_id: place for place, class_id in enumerate(columns)}
    labels = np.full(len(encoded.catalog), -1)
    labels[encoded.catalog.rows_of(list(state.labels))] = [column[each] for each in state.labels.values()]
    return Pool(
        embeddings=torch.zeros(len(labels), 1, device=encoded.device),
        labels=torch.from_numpy(labels).to(encoded.device),
        eligible=torch.from_numpy(eligible).to(encoded.device),
        classes=len(state.classes),
        frozen=_frozen_features(encoded),
        smoothed=lambda: encoded.learner.embeddings,
        remember=encoded.remember,
    )


def cold_pool(state: State, encoded: Encoded, eligible: np.ndarray) -> Pool:
    """Before there is a model."""
    pool = blind_pool(state, encoded, eligible, state.classes.ids)
    pool.embeddings = pool.frozen()
    return pool


def fitted_pool(
    state: State,
    encoded: Encoded,
    eligible: np.ndarray,
    columns: Sequence[ClassId],
    output: HeadOutput,
    linear: Head,
) -> Pool:
    """With the outputs of a closed-form model."""
    pool = blind_pool(state, encoded, eligible, columns)
    pool.embeddings, pool.logits, pool.novelty = output
    if state.classes.none_of_these in columns:
        pool.none_of_these = columns.index(state.classes.none_of_these)
    pool.head, pool.smoothed = linear, lambda: output.embeddings
    pool.probe = lambda: LinearProbe(output.embeddings, linear)
    return pool


def stored_pool(project: Project, model: Model, eligible: np.ndarray, device: torch.device) -> Pool:
    """With what the model saved when it was trained."""
    files, classifier = project.files_of(model), load_classifier(project, model)
    encoded, described = Encoded.for_model(project.pool, classifier, device), classifier.description

    def read(name: str) -> Tensor:
        return torch.from_numpy(files.array(name)).to(device)

    columns = read("trained_columns")
    logits = read("logits").index_select(1, columns)
    novelty = read("novelty") if "novelty" in files.arrays() else torch.zeros_like(logits[:, 0])
    output = HeadOutput(read("embeddings"), logits, novelty)
    linear = Head(read("head_weight")[columns], read("head_bias")[columns])
    pool = fitted_pool(project.state, encoded, eligible, model.classes, output, linear)
    if described.head == "network":
        pool.probe = lambda: NetworkProbe(predictor_of(model, classifier, project.pool, device))
        pool.smoothed = lambda: encoded.learner.embeddings
    if described.images and described.images.from_scratch:  # Its frozen features mean nothing.
        pool.frozen, pool.smoothed = lambda: output.embeddings, None
        pool.remember = lambda name, compute: compute()
    return pool


def require_meaningful_features(backbone: str, from_scratch: bool) -> None:
    if from_scratch:
        raise UsageError(
            f"{backbone} is not pretrained, so its features mean nothing before `ssal train`. "
            "Use `--strategy random` or a pretrained --backbone."
        )


def _frozen_features(encoded: Encoded) -> Callable[[], Tensor]:
    @cache
    def frozen() -> Tensor:
        if encoded.encoder is None:
            return encoded.features.plain().to(encoded.device)
        return FeatureFeed(encoded.features, FeatureConfig(), encoded.device).pool

    return frozen
