"""A project's images and models, as the tensors that training and selection work on."""

import hashlib
from collections.abc import Callable
from functools import cached_property

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ssal_cli.classifier.network import Network, load_trained_state
from ssal_cli.common.cache import remembered_array
from ssal_cli.common.errors import SsalError
from ssal_cli.common.settings import flatten
from ssal_cli.compute.devices import pick_device, pick_precision
from ssal_cli.data.augment import Augment
from ssal_cli.data.images import Images
from ssal_cli.features.cached import CachedFeatures
from ssal_cli.features.store import Features, ReadyFeatures
from ssal_cli.methods import load_method
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.outputs import RETRAIN, weights_file
from ssal_cli.project.state import Model, State
from ssal_cli.project.store import Project
from ssal_cli.sources.scan import stored_decoding
from ssal_cli.training.config import TrainConfig, settings_for
from ssal_cli.training.feeds import FeatureFeed, Feed, ImageFeed
from ssal_cli.training.predict import Predictor
from ssal_cli.training.trainer import attach_encoder


class Inputs:
    """One catalog under one configuration. Nothing is loaded before it is asked for."""

    def __init__(self, state: State, catalog: Catalog, config: TrainConfig) -> None:
        self.config, self._state, self._catalog = config, state, catalog
        self.device = pick_device(config.device)
        self.precision = pick_precision(self.device, config.precision)

    @cached_property
    def images(self) -> Images | None:
        if self._state.side is None:
            return None
        decoding = stored_decoding(self._state.side, self._state.white, self.config.image_size)
        return Images(self._catalog.digests, self._catalog.read, decoding)

    @cached_property
    def features(self) -> Features:
        if self.images is None:
            return ReadyFeatures(self._catalog.features)
        augment = Augment(self.config.augment)
        return CachedFeatures(self.images, self.config.encoder, augment, self.device, self.config.precision)

    def remember(self, name: str, compute: Callable[[], torch.Tensor]) -> torch.Tensor:
        """Cache a tensor that depends on these images' frozen features alone."""
        origin = "ready-made" if self.images is None else f"{self.config.encoder.key}-{self.images.name}"
        key = hashlib.sha256(f"{origin} {name}".encode() + self._catalog.digests.tobytes()).hexdigest()[:32]
        array = remembered_array(f"graphs/{key}.npz", lambda: compute().cpu().numpy())
        return torch.from_numpy(array).to(self.device)

    def predictor(self, network: Network, precision: torch.dtype | None = None) -> Predictor:
        config = self.config
        feed: Feed
        if network.encoder and self.images is not None:
            feed = ImageFeed(self.images, config.image_size, Augment(config.augment), self.device)
        else:
            feed = FeatureFeed(self.features, config.features, self.device, network.centre)
        return Predictor(network.to(self.device), feed, precision or self.precision, seed=config.seed)


def config_of(model: Model, device: str = "auto") -> TrainConfig:
    """The settings that a model was trained with, on this machine's hardware.

    No preset is applied: a setting that is newer than the model has its field's default.
    """
    return settings_for(load_method(model.settings["ssl"]), flatten(model.settings) | {"device": device})


def load_network(project: Project, model: Model, config: TrainConfig) -> Network:
    # Format 1 did not record which pretrained weights a model had.
    recorded = model.backbone_key and not model.backbone_key.endswith("-pretrained")
    if recorded and model.backbone_key != config.encoder.key:
        weights = config.encoder_spec.weights_file or f"The weights file of {config.backbone}"
        raise SsalError(f"{weights} is not the file that the model was trained with. {RETRAIN}")
    path = weights_file(project, model)
    try:
        state = load_file(path)
    except (OSError, SafetensorError) as error:
        raise SsalError(f"{path} is missing or damaged ({error}). {RETRAIN}") from None
    classes, width = state["head.weight"].shape
    network = Network(width, classes, config.network, adapted=config.tune != "full")
    if config.tune == "lora":
        attach_encoder(network, config)
    elif config.tune == "full":
        network.encoder = config.encoder.load()
    load_trained_state(network, state)
    return network.eval()
