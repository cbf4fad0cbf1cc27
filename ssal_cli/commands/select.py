"""Choosing the next images to label."""

import time
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ssal_cli.commands.train import configure
from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note
from ssal_cli.common.settings import validate
from ssal_cli.config.overrides import REMEMBERED
from ssal_cli.geometry.graph import forget
from ssal_cli.project.outputs import saved
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.strategies import DEFAULT, load_strategy
from ssal_cli.strategies.base import Head, Pool, choose
from ssal_cli.training.feeds import FeatureFeed
from ssal_cli.workspace.batch import eligible_rows, require_untouched, write_batch
from ssal_cli.workspace.inputs import Inputs, config_of, load_network
from ssal_cli.workspace.probe import ModelProbe

SHARED_SETTINGS = (*REMEMBERED, "device", "seed")
STRATEGY_PREFIX = "strategy."
"""Tells a strategy's settings from those of training, in commands that take both."""


def select(
    project: Project,
    budget: int,
    strategy: str = DEFAULT,
    overrides: Mapping[str, Any] = {},
    replace: bool = False,
) -> dict[str, Any]:
    """`overrides` holds the strategy's settings, and those that name the backbone, device and seed."""
    kind = load_strategy(strategy)
    settings = validate(
        kind.Config,
        {
            key.removeprefix(STRATEGY_PREFIX): value
            for key, value in overrides.items()
            if key not in SHARED_SETTINGS
        },
    )
    with project.writing():
        state = project.state
        if not replace:
            require_untouched(project)
        eligible = eligible_rows(project)
        left = int(eligible.sum())
        if not 1 <= budget <= left:
            raise UsageError(
                f"The budget must be from 1 to {left:,}, the images left to label, not {budget:,}."
            )
        if kind.needs_model and not state.model:
            raise UsageError(
                f"{strategy} needs a trained model, and there is none yet. Run `ssal train` first, or use "
                f"`--strategy {DEFAULT}`, which works with no labels at all."
            )
        config, remembered = configure(
            project, {key: overrides[key] for key in SHARED_SETTINGS if key in overrides}
        )
        if state.model:  # It decides, so that the pool need not be embedded a second way.
            config = config.model_copy(update={"fit_positions": config_of(state.model).fit_positions})
        pool = _pool(project, Inputs(state, project.pool, config), eligible, blind=strategy == "random")

        seed = config.seed
        started = time.perf_counter()
        picks = choose(
            kind(settings),
            pool,
            budget,
            int(np.random.SeedSequence([seed, state.round]).generate_state(1)[0]),
        )
        seconds = round(time.perf_counter() - started, 3)
        ids = project.pool.ids[picks.rows.numpy()].tolist()
        file = write_batch(project, ids)
        result = {
            "round": state.round,
            "strategy": strategy,
            "ids": ids,
            "seconds": seconds,
            "notes": pool.notes,
        }
        project.commit(
            {"event": "select", **result, "scores": picks.scores.tolist(), "seed": seed}
            | {
                "settings": settings.model_dump(),
                "remembered": remembered,
                "file": str(file.relative_to(project.folder)),
            }
        )
    for line in pool.notes:
        note(line)
    return result | {"batch": str(file), "next": "ssal label"}


def _pool(project: Project, inputs: Inputs, eligible: np.ndarray, blind: bool) -> Pool:
    """From the round's model, or without one from the frozen backbone. A `blind` pool has no features."""
    state, device, config = project.state, inputs.device, inputs.config
    model = project.current_model() if state.model and not blind else None
    classes = model.classes if model else state.classes
    index = {name: number for number, name in enumerate(classes)}
    labels = torch.full((len(project.pool),), -1)
    labels[project.pool.rows_of(list(state.labels))] = torch.tensor(
        [index[name] for name in state.labels.values()]
    ).long()
    pretrained = inputs.images is None or not config.from_scratch

    @cache
    def frozen() -> Tensor:
        if inputs.images is None:
            return inputs.features.plain().to(device)
        if pretrained:
            return FeatureFeed(inputs.features, config.features, device).pool
        if model:
            return pool.embeddings
        raise UsageError(
            f"{config.backbone} is not pretrained, so its features mean nothing before `ssal train`. "
            "Use `--strategy random` or a pretrained --backbone."
        )

    pool = Pool(
        embeddings=torch.zeros(len(labels), 1, device=device),
        labels=labels.to(device),
        eligible=torch.from_numpy(eligible).to(device),
        classes=len(state.classes),
        frozen=frozen,
        remember=inputs.remember if pretrained else forget,
    )
    if model:
        _add_model(pool, project, model, inputs)
    elif not blind:
        pool.embeddings = frozen()
    return pool


def _add_model(pool: Pool, project: Project, model: Model, inputs: Inputs) -> None:
    config = config_of(model, inputs.config.device)
    if inputs.images is not None and config.encoder_spec != inputs.config.encoder_spec:
        raise UsageError(
            f"The model was trained on {config.backbone} at {config.image_size} pixels, and selection "
            "uses its embeddings. To change the backbone, run `ssal train` first."
        )

    def read(name: str) -> Tensor:
        return torch.from_numpy(saved(project, model, name)).to(inputs.device)

    def probe() -> ModelProbe:
        network = load_network(project, model, config)
        return ModelProbe(Inputs(project.state, project.pool, config).predictor(network, torch.float32))

    columns = read("trained_columns")
    pool.embeddings, pool.logits = read("embeddings"), read("logits").index_select(1, columns)
    pool.head, pool.probe = Head(read("head_weight")[columns], read("head_bias")[columns]), probe
